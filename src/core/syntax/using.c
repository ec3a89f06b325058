/*-------------------------------------------------------------------------
 *
 * using.c
 *	  Turning USING into something that the server's grammar accepts
 *
 * In CREATE SEQUENCE, "USING method" becomes "AS _. method".  That has the
 * same length, so error positions hold.  USING is a reserved word that the
 * grammar allows in CREATE SEQUENCE only after a dot or inside parentheses.
 * We leave those alone, so a statement that was valid is never changed.
 *
 * The scan mirrors the rules CreateSeqStmt, OptTemp and schema_stmt in
 * parser/gram.y.  On a new major version, check that they allow no new words
 * before SEQUENCE, no USING of their own, and no element of CREATE SCHEMA that
 * starts with another word than CREATE or GRANT.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/keywords.h"
#include "parser/scanner.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "core/ddl/create.h"
#include "core/syntax/using.h"
#include "lib/compat.h"

#define STAND_IN "AS " SL_USING_SCHEMA "."

StaticAssertDecl(sizeof(STAND_IN) == sizeof("USING"),
				 "the stand-in must not move the text after it");

/*
 * These mirror the numbers of the tokens IDENT and UIDENT, which only the
 * grammar's private header defines.  A comment in parser/scanner.h promises
 * them; check on a new major version that it still does.
 */
#define TOKEN_IDENT 258
#define TOKEN_UIDENT 259

typedef struct Token
{
	int code; /* 0 at the end of the text */
	int location;
	int keyword; /* -1 if it is none, or follows a dot */
} Token;

typedef struct Lexer
{
	core_yyscan_t scanner;
	core_yy_extra_type extra;
	Token token;
} Lexer;

/* Finds a lower-case ASCII word in any letter case, even inside another. */
const char *
sl_find_word(const char *text, const char *word)
{
	const char initials[] = {word[0], (char) pg_ascii_toupper(word[0]), '\0'};

	for (; (text = strpbrk(text, initials)) != NULL; text++)
		if (pg_strncasecmp(text, word, strlen(word)) == 0)
			return text;
	return NULL;
}

/* Reads the next token.  After a dot, even a reserved word is just a name. */
static void
advance(Lexer *lexer)
{
	bool after_dot = lexer->token.code == '.';
	Token *token = &lexer->token;
	core_YYSTYPE value;

	token->code = core_yylex(&value, &token->location, lexer->scanner);
	token->keyword = -1;
	if (!after_dot && token->code >= ScanKeywordTokens[0])
		token->keyword = ScanKeywordLookup(value.keyword, &ScanKeywords);
}

static bool
at(const Lexer *lexer, const char *keyword)
{
	return lexer->token.keyword >= 0 &&
		   strcmp(GetScanKeyword(lexer->token.keyword, &ScanKeywords),
				  keyword) == 0;
}

/* Passes over the current token if it is this keyword, and says if it was. */
static bool
skip(Lexer *lexer, const char *keyword)
{
	if (!at(lexer, keyword))
		return false;
	advance(lexer);
	return true;
}

static bool
at_end_of_statement(const Lexer *lexer)
{
	return lexer->token.code == 0 || lexer->token.code == ';';
}

/* Each element of CREATE SCHEMA starts with one of these. */
static bool
at_schema_element(const Lexer *lexer)
{
	return at(lexer, "create") || at(lexer, "grant");
}

/* Could the current token be a method's name? */
static bool
at_name(const Lexer *lexer)
{
	const Token *token = &lexer->token;

	return token->code == TOKEN_IDENT || token->code == TOKEN_UIDENT ||
		   (token->keyword >= 0 &&
			ScanKeywordCategories[token->keyword] != RESERVED_KEYWORD);
}

/* Starts after CREATE, and does nothing unless a sequence is being created. */
static void
scan_create(Lexer *lexer, char *text)
{
	int depth = 0;

	(void) (skip(lexer, "global") || skip(lexer, "local"));
	(void) (skip(lexer, "temp") || skip(lexer, "temporary") ||
			skip(lexer, "unlogged"));
	if (!skip(lexer, "sequence"))
		return;

	while (!at_end_of_statement(lexer) &&
		   (depth > 0 || !at_schema_element(lexer)))
	{
		int location = lexer->token.location;

		if (depth == 0 && skip(lexer, "using"))
		{
			if (!at_name(lexer))
				continue;

			/*
			 * The grammar will read the method's name as a type's, which may
			 * go on with a dot or a parenthesis.  A method's name may not, so
			 * then USING stays, and the grammar refuses it.
			 */
			advance(lexer);
			if (lexer->token.code != '.' && lexer->token.code != '(')
				memcpy(text + location, STAND_IN, strlen(STAND_IN));
			continue;
		}
		depth += (lexer->token.code == '(') - (lexer->token.code == ')');
		advance(lexer);
	}
}

/*
 * Reads one statement.  CREATE SCHEMA may have several CREATE SEQUENCE in it.
 */
static void
scan_statement(Lexer *lexer, char *text)
{
	bool in_schema = false;

	if (skip(lexer, "create"))
	{
		in_schema = skip(lexer, "schema");
		if (!in_schema)
			scan_create(lexer, text);
	}
	while (!at_end_of_statement(lexer))
	{
		if (in_schema && skip(lexer, "create"))
			scan_create(lexer, text);
		else
			advance(lexer);
	}
}

static void
scan(char *text)
{
	Lexer lexer = {0};

	lexer.scanner =
		scanner_init(text, &lexer.extra, &ScanKeywords, ScanKeywordTokens);
	do
	{
		advance(&lexer);
		scan_statement(&lexer, text);
	} while (lexer.token.code != 0);
	scanner_finish(lexer.scanner);
}

/*
 * Scans the text with the lexer's warnings and errors suppressed.  Whatever
 * the lexer has to say about the text, it will say again when the server
 * parses it, and then in the right order with the grammar's errors.  It holds
 * nothing but memory, so its errors can be caught without a subtransaction.
 */
static pg_noinline void
scan_quietly(char *text)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext own = AllocSetContextCreate(caller, "seqlocal USING",
											  ALLOCSET_DEFAULT_SIZES);
	int client_level = client_min_messages;
	int log_level = MyLogMinMessages;

	MemoryContextSwitchTo(own);
	client_min_messages = MyLogMinMessages = ERROR;
	PG_TRY();
	{
		scan(text);
	}
	PG_CATCH();
	{
		int category = ERRCODE_TO_CATEGORY(geterrcode());

		client_min_messages = client_level;
		MyLogMinMessages = log_level;
		MemoryContextSwitchTo(caller);
		if (category != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION &&
			category != ERRCODE_DATA_EXCEPTION &&
			category != ERRCODE_FEATURE_NOT_SUPPORTED)
			PG_RE_THROW();
		FlushErrorState();
	}
	PG_END_TRY();
	client_min_messages = client_level;
	MyLogMinMessages = log_level;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(own);
}

static pg_noinline void
rewrite_if_plausible(char *text)
{
	if (sl_find_word(text, "quence") && sl_find_word(text, "using"))
		scan_quietly(text);
}

/*
 * Rewrites each USING of CREATE SEQUENCE in place.  This sees every text that
 * the server parses, so it must dismiss the others cheaply.  Few have a "q" in
 * them, as SEQUENCE does.
 */
pg_attribute_hot void
sl_rewrite_using(char *text)
{
	if (strchr(text, 'q') != NULL || strchr(text, 'Q') != NULL)
		rewrite_if_plausible(text);
}
