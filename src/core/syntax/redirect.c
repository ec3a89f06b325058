/*-------------------------------------------------------------------------
 *
 * redirect.c
 *	  A hook in front of the server's parser
 *
 * The server has no parser hook, so this file steps outside the extension API.
 * The grammar gets its tokens by a direct call of core_yylex.  We repoint that
 * call, in this process's memory only, at a function that lets the hook edit
 * the scanner's private copy of the text before the first token is read.  A
 * direct call cannot reach a shared library, so it goes through a jump placed
 * near the executable.
 *
 * A call that is made only once for each text would be cheaper, but those are
 * all in raw_parser.  Link-time optimization copies that small function into
 * some of its callers, so a trial parse of ours would prove nothing about a
 * client's query.  The grammar and the scanner are too large to be copied, and
 * every text takes the same way from the one to the other for its first token.
 * If a trial parse reaches the hook, then so does every other.
 *
 * The server's code is never made writable.  We edit a copy of the page, make
 * the copy executable, and only then move it over the original, in one system
 * call.  A system that forbids any of this has refused before anything has
 * changed.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "core/syntax/redirect.h"
#include "lib/hot.h"

#if defined(__linux__) && defined(__GLIBC__) &&                               \
	(defined(__x86_64__) || defined(__aarch64__)) &&                          \
	!defined(WORDS_BIGENDIAN)

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/keywords.h"
#include "parser/parser.h"
#include "parser/scanner.h"

#ifdef __x86_64__

/* call rel32 */
#define CALL_SIZE 5
#define CALL_ALIGNMENT 1
#define CALL_REACH ((intptr_t) 1 << 30)

/* jmp *0(%rip), which takes its target from the next eight bytes */
static const uint8 jump_code[] = {0xff, 0x25, 0, 0, 0, 0};

static void
encode_call(uint8 *code, intptr_t distance)
{
	int32 displacement = (int32) (distance - CALL_SIZE);

	code[0] = 0xe8;
	memcpy(code + 1, &displacement, sizeof(displacement));
}

#else

/* bl imm26 */
#define CALL_SIZE 4
#define CALL_ALIGNMENT 4
#define CALL_REACH ((intptr_t) 1 << 27)

/* ldr x16, .+8; br x16 */
static const uint32 jump_code[] = {0x58000050, 0xd61f0200};

static void
encode_call(uint8 *code, intptr_t distance)
{
	uint32 instruction = 0x94000000 | ((uint32) (distance / 4) & 0x03ffffff);

	memcpy(code, &instruction, sizeof(instruction));
}

#endif

/* The distance between the addresses that we try for the jump */
#define SEARCH_STEP ((intptr_t) 1 << 20)

/*
 * Where to look for the call: in the filter between grammar and scanner, or in
 * the grammar itself, if the compiler has inlined the filter there.  This
 * mirrors the way from raw_parser to core_yylex in parser/parser.c.  On a new
 * major version, check that each text's first token still takes it.
 */
static const char *const callers[] = {"base_yylex", "base_yyparse"};

static sl_hot_data SlTextHook text_hook = NULL;
static sl_hot_data bool hook_has_run = false;

/*
 * A copy of the server's ScanKeywords.  The hook must run once for each text,
 * but a scanner has no field that tells whether it has read a token yet.  So
 * when the hook has seen a scanner's text, we point the scanner at this copy,
 * which works the same but has another address.
 */
static ScanKeywordList seen_keywords;

/*
 * Returns the scanner's working state, which flex keeps a pointer to in the
 * scanner's first field.  This mirrors pg_yyget_extra in the server's
 * gramparse.h; compare that on a new major version.
 */
static inline core_yy_extra_type *
scanner_extra(core_yyscan_t scanner)
{
	return *(core_yy_extra_type **) scanner;
}

static pg_attribute_hot pg_noinline int
read_first_token(core_YYSTYPE *value, YYLTYPE *location, core_yyscan_t scanner)
{
	core_yy_extra_type *extra = scanner_extra(scanner);

	extra->keywordlist = &seen_keywords;
	hook_has_run = true;
	text_hook(extra->scanbuf);
	return core_yylex(value, location, scanner);
}

/* What the grammar calls for each token, in place of core_yylex */
static pg_attribute_hot int
hooked_yylex(core_YYSTYPE *value, YYLTYPE *location, core_yyscan_t scanner)
{
	if (scanner_extra(scanner)->keywordlist == &ScanKeywords)
		return read_first_token(value, location, scanner);
	return core_yylex(value, location, scanner);
}

/*
 * Returns the size of one of the server's functions, or 0 if it is not found.
 */
static Size
find_function(const char *name, uint8 **start)
{
	const ElfW(Sym) *symbol = NULL;
	Dl_info info;

	*start = dlsym(RTLD_DEFAULT, name);
	if (*start == NULL ||
		!dladdr1(*start, &info, (void **) &symbol, RTLD_DL_SYMENT) ||
		symbol == NULL || info.dli_saddr != *start)
		return 0;
	return symbol->st_size;
}

/* Are the bytes at this address a direct call of core_yylex? */
static bool
calls_scanner(const uint8 *code)
{
	uint8 expected[CALL_SIZE];

	encode_call(expected, (intptr_t) core_yylex - (intptr_t) code);
	return memcmp(code, expected, CALL_SIZE) == 0;
}

static uint8 *
map_writable(void *preferred, Size size)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS;

	/* cppcheck-suppress invalidFunctionArg ; anonymous memory has no file */
	void *memory = mmap(preferred, size, PROT_READ | PROT_WRITE, flags, -1, 0);

	/* cppcheck-suppress memleak ; MAP_FAILED is no memory */
	return memory == MAP_FAILED ? NULL : memory;
}

/* Keeps errno, which describe_refusal reports after the cleanup. */
static void
unmap(uint8 *memory, Size size)
{
	int saved_errno = errno;

	(void) munmap(memory, size);
	errno = saved_errno;
}

static bool
make_executable(uint8 *memory, Size size)
{
	__builtin___clear_cache((char *) memory, (char *) memory + size);
	return mprotect(memory, size, PROT_READ | PROT_EXEC) == 0;
}

/*
 * Maps memory near enough for a direct call to reach, or returns NULL.  It
 * looks below the executable, since the heap grows above it.
 */
static uint8 *
map_within_reach(const uint8 *call, Size size)
{
	intptr_t origin = (intptr_t) TYPEALIGN_DOWN(SEARCH_STEP, call);

	for (intptr_t distance = SEARCH_STEP;
		 distance < CALL_REACH - SEARCH_STEP && distance < origin;
		 distance += SEARCH_STEP)
	{
		uint8 *wanted = (uint8 *) (origin - distance);
		uint8 *memory = map_writable(wanted, size);

		if (memory == wanted || memory == NULL)
			return memory;
		unmap(memory, size);
	}
	errno = ENOMEM;
	return NULL;
}

/* Maps a page near the call that jumps to hooked_yylex.  NULL if refused. */
static uint8 *
make_jump(const uint8 *call, Size page_size)
{
	uint8 *jump = map_within_reach(call, page_size);
	uintptr_t target = (uintptr_t) hooked_yylex;

	if (jump == NULL)
		return NULL;
	memcpy(jump, jump_code, sizeof(jump_code));
	memcpy(jump + sizeof(jump_code), &target, sizeof(target));
	if (make_executable(jump, page_size))
		return jump;
	unmap(jump, page_size);
	return NULL;
}

/*
 * Gives a call a new target, by moving an edited copy over its page.  Returns
 * false, with the page unchanged, if the system refuses.
 */
static bool
repoint(uint8 *call, intptr_t target, Size page_size)
{
	uint8 *pages = (uint8 *) TYPEALIGN_DOWN(page_size, call);
	Size size = TYPEALIGN(page_size, call + CALL_SIZE - pages);
	uint8 *copy = map_writable(NULL, size);

	if (copy == NULL)
		return false;
	memcpy(copy, pages, size);
	encode_call(copy + (call - pages), target - (intptr_t) call);

	if (!make_executable(copy, size) ||
		mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, pages) ==
			MAP_FAILED)
	{
		unmap(copy, size);
		return false;
	}
	__builtin___clear_cache((char *) pages, (char *) pages + size);
	return true;
}

static const char *
describe_refusal(void)
{
	static char reason[128];

	snprintf(reason, sizeof(reason),
			 "the system refused to map executable memory: %m");
	return reason;
}

/*
 * Repoints a call, and leaves it so if a trial parse then runs the hook.  The
 * other calls of the scanner only look ahead.  Returns false if the system
 * refuses.
 */
static bool
try_call(uint8 *call)
{
	Size page_size = sysconf(_SC_PAGESIZE);
	uint8 *jump = make_jump(call, page_size);

	if (jump == NULL)
		return false;
	if (!repoint(call, (intptr_t) jump, page_size))
	{
		unmap(jump, page_size);
		return false;
	}

	(void) raw_parser("", RAW_PARSE_DEFAULT);
	if (hook_has_run)
		return true;
	if (!repoint(call, (intptr_t) core_yylex, page_size))
		return false;
	unmap(jump, page_size);
	return true;
}

/*
 * Has the hook run on each text that this process parses.  Returns NULL, or
 * the reason why the parser has been left as it was.
 */
const char *
sl_redirect_parser(SlTextHook hook)
{
	text_hook = hook;
	seen_keywords = ScanKeywords;

	for (Size i = 0; i < lengthof(callers); i++)
	{
		uint8 *code;
		Size size = find_function(callers[i], &code);

		for (Size at = 0; at + CALL_SIZE <= size; at += CALL_ALIGNMENT)
		{
			if (!calls_scanner(code + at))
				continue;
			if (!try_call(code + at))
				return describe_refusal();
			if (hook_has_run)
				return NULL;
		}
	}
	return "this server's parser is not compiled in the expected way";
}

#else

const char *
sl_redirect_parser(SlTextHook hook)
{
	return "it needs Linux with the GNU C library, on x86-64 or arm64";
}

#endif
