/*-------------------------------------------------------------------------
 *
 * syntax.c
 *	  CREATE SEQUENCE ... USING: turning it on, or explaining its absence
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"

#include "core/syntax/redirect.h"
#include "core/syntax/syntax.h"
#include "core/syntax/using.h"

static bool using_syntax = true;
static bool enabled_at_load;
static const char *unavailable_reason = NULL;
static emit_log_hook_type prev_emit_log = NULL;

/*
 * Does this look like the syntax error for CREATE SEQUENCE ... USING?  The
 * lexer cannot run while an error is being reported, so this guesses from the
 * words in the text.
 */
static bool
is_refused_using(const ErrorData *error)
{
	const char *query =
		error->internalquery ? error->internalquery : debug_query_string;

	if (error->sqlerrcode != ERRCODE_SYNTAX_ERROR || error->hint != NULL ||
		error->message == NULL || query == NULL ||
		sl_find_word(error->message, "using") == NULL)
		return false;

	query = sl_find_word(query, "create");
	query = query ? sl_find_word(query, "sequence") : NULL;
	return query && sl_find_word(query, "using");
}

/*
 * The emit_log_hook, installed only if USING is not available.  A bare syntax
 * error would not tell the user why, or what to write instead.
 */
static void
add_hint(ErrorData *error)
{
	if (is_refused_using(error))
		error->hint = pstrdup(
			"CREATE SEQUENCE ... USING is not available; seqlocal.status() "
			"says why. Create the sequence, then use ALTER SEQUENCE ... SET "
			"ACCESS METHOD.");
	if (prev_emit_log)
		prev_emit_log(error);
}

void
sl_syntax_init(void)
{
	DefineCustomBoolVariable(
		"seqlocal.using_syntax", "Enables CREATE SEQUENCE ... USING.",
		"This repoints one call inside the server's parser. It is read when "
		"the library loads.",
		&using_syntax, true,
		process_shared_preload_libraries_in_progress ? PGC_POSTMASTER :
													   PGC_SUSET,
		0, NULL, NULL, NULL);

	enabled_at_load = using_syntax;
	if (!using_syntax)
		unavailable_reason = "seqlocal.using_syntax was off when the library "
							 "was loaded";
	else if ((unavailable_reason = sl_redirect_parser(sl_rewrite_using)))
		ereport(LOG,
				errmsg("CREATE SEQUENCE ... USING is not available: %s",
					   unavailable_reason),
				errhint("Use ALTER SEQUENCE ... SET ACCESS METHOD instead."));

	if (unavailable_reason != NULL)
	{
		prev_emit_log = emit_log_hook;
		emit_log_hook = add_hint;
	}
}

/* Was seqlocal.using_syntax on when the library was loaded? */
bool
sl_using_syntax_enabled(void)
{
	return enabled_at_load;
}

/* Returns NULL if USING works. */
const char *
sl_using_unavailable_reason(void)
{
	return unavailable_reason;
}
