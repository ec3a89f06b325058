/*-------------------------------------------------------------------------
 *
 * feeds.h
 *	  Which columns a sequence feeds, how, and who owns them
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_FEEDS_H
#define SEQLOCAL_FEEDS_H

#include "nodes/pg_list.h"

#include "sequenceam.h"

typedef enum SlLink
{
	SL_DIRECT,		/* it takes the values as they are */
	SL_DERIVED,		/* its default computes something from them */
	SL_FOREIGN_KEY, /* it refers, perhaps indirectly, to one that takes them */
	SL_SCOPED		/* a trigger gives it the numbers of each row's scope */
} SlLink;

typedef struct SlColumn
{
	SequenceAmColumn column;
	SlLink link;

	/* Of its table */
	char relkind;
	Oid owner;
	bool is_partition;
	bool has_children;

	/* It is derived only in that it has another default than its parent. */
	bool overrides_parent;

	/* It owns the sequence, and its default calls a function that may draw. */
	bool is_opaque;

	/* For SL_SCOPED, the names of the columns that make up the scope */
	List *scope_columns;

	/* The owner of the domain whose default ties it, if one does */
	Oid domain_owner;

	/* The column that it inherits from, if that is fed in the same way */
	struct SlColumn *parent;
	List *children;

	/* The column that is tied to the sequence, and gives this its values */
	const struct SlColumn *origin;

	/* Its rows in pg_depend, unless it is derived */
	List *dependents;

	/* For feeds.c */
	List *reached_from;
	bool is_start;
	Oid traced_for;
} SlColumn;

/* A column of a table, or all of them if attnum is zero */
typedef struct SlColumnId
{
	Oid relid;
	int16 attnum;
} SlColumnId;

/* A sequence, and some of the SlColumns that it feeds */
typedef struct SlFeed
{
	Oid sequence;
	List *columns;
} SlFeed;

/*
 * Lets a feature say which column one of its triggers fills.  It sets the
 * link, the column's table and number, and the columns of any scope.  It
 * returns false for any other trigger.
 */
typedef bool (*SlTriggerHook)(Oid trigger, SlColumn *filled);
extern SlTriggerHook sl_trigger_hook;

extern List *sl_columns_fed_by(Oid sequence);
extern List *sl_columns_from(Oid relid, int16 attnum);
extern List *sl_feeds_into(const List *ids, bool (*wanted)(Oid sequence));
extern bool sl_column_is_trusted(const SlColumn *column, Oid sequence);
extern bool sl_column_may_draw(const SlColumn *column, Oid sequence);
extern char *sl_column_name(const SequenceAmColumn *column);

#endif /* SEQLOCAL_FEEDS_H */
