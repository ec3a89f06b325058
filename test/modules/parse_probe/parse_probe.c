/*-------------------------------------------------------------------------
 *
 * parse_probe.c
 *	  Calls the server's parser in ways that SQL cannot
 *
 * It compares raw parse trees made at different times in one backend.  The
 * trees stay in memory because PostgreSQL 15 cannot print those of most
 * utility statements.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/keywords.h"
#include "fmgr.h"
#include "parser/parser.h"
#include "parser/scanner.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(keep_parse);
PG_FUNCTION_INFO_V1(parses_as_kept);
PG_FUNCTION_INFO_V1(parse_inline);

/* The server does not install the header that declares this. */
extern int base_yyparse(core_yyscan_t scanner);

static List *kept_trees = NIL;

static List *
parse(const text *sql)
{
	return raw_parser(text_to_cstring(sql), RAW_PARSE_DEFAULT);
}

/* keep_parse(sql text) returns the number under which the tree is kept. */
Datum
keep_parse(PG_FUNCTION_ARGS)
{
	List *tree = parse(PG_GETARG_TEXT_PP(0));
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	kept_trees = lappend(kept_trees, copyObjectImpl(tree));
	MemoryContextSwitchTo(caller);
	PG_RETURN_INT32(list_length(kept_trees) - 1);
}

/* parses_as_kept(sql text, number integer) returns boolean */
Datum
parses_as_kept(PG_FUNCTION_ARGS)
{
	List *tree = parse(PG_GETARG_TEXT_PP(0));
	int number = PG_GETARG_INT32(1);

	if (number < 0 || number >= list_length(kept_trees))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("no parse tree has number %d", number)));
	PG_RETURN_BOOL(equal(tree, list_nth(kept_trees, number)));
}

/*
 * parse_inline(sql text) returns boolean
 *
 * Runs the grammar without calling raw_parser, as the server does wherever the
 * compiler has inlined that function.  The grammar's own state follows the
 * scanner's, and starts out zeroed.
 */
Datum
parse_inline(PG_FUNCTION_ARGS)
{
	core_yy_extra_type *extra = palloc0(sizeof(*extra) + 1024);
	core_yyscan_t scanner =
		scanner_init(text_to_cstring(PG_GETARG_TEXT_PP(0)), extra,
					 &ScanKeywords, ScanKeywordTokens);

	PG_RETURN_BOOL(base_yyparse(scanner) == 0);
}
