-- The commands that drop an object and create it again, for each kind of object
--
-- The stages are those of SlStage: 1 drop, 2 drop NOT NULL, 3 alter, 4 add NOT
-- NULL, 5 create, 6 foreign keys, 7 finish, 8 refresh, 9 analyze.  What a partition
-- has from its parent is dropped with the parent's.  The search_path makes the
-- server qualify every name.

CREATE FUNCTION seqlocal_internal.widen_refuse(class regclass, object oid, reason text)
RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    RAISE feature_not_supported USING
        MESSAGE = format('cannot widen because of %s', pg_describe_object(class, object, 0)),
        DETAIL = reason,
        HINT = 'Drop it first, and create it again afterwards.';
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_refuse IS 'raise the error for an obstacle';

CREATE FUNCTION seqlocal_internal.widen_view(view regclass)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    c pg_class := (SELECT r FROM pg_class r WHERE oid = view);
    stored boolean := c.relkind = 'm';
    target text := CASE WHEN stored THEN 'MATERIALIZED VIEW ' ELSE 'VIEW ' END || view;
    options text := concat_ws(', ', seqlocal_internal.widen_options(c.reloptions),
        (SELECT seqlocal_internal.widen_options(reloptions, 'toast.')
         FROM pg_class WHERE oid = c.reltoastrelid));
BEGIN
    IF (SELECT typacl IS NOT NULL FROM pg_type WHERE oid = c.reltype) THEN
        PERFORM seqlocal_internal.widen_refuse('pg_class', view,
            'Its row type has privileges of its own.');
    END IF;
    RETURN QUERY VALUES
        (1, 'keeper', 'DROP ' || target),
        (5, 'creator', concat(
            'CREATE ', target,
            (SELECT ' USING ' || quote_ident(amname) FROM pg_am WHERE oid = c.relam),
            ' WITH (' || nullif(options, '') || ')',
            E' AS\n', rtrim(pg_get_viewdef(view), ';'),
            CASE WHEN stored THEN E'\n  WITH NO DATA' END)),
        (5, 'creator', format('ALTER %s OWNER TO %s', target, c.relowner::regrole));
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_tablespace(view, target);
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_privileges(
        'TABLE ' || view, 'r', c.relnamespace, c.relowner, c.relacl);
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
        5, 'pg_class'::regclass, view, 0, target);
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
        5, 'pg_type'::regclass, c.reltype, 0, 'TYPE ' || view);
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_column_properties(view, 0, stored);
    IF stored AND c.relreplident IN ('f', 'n') THEN
        RETURN NEXT (5, 'keeper'::text, format('ALTER TABLE %s REPLICA IDENTITY %s', view,
            CASE c.relreplident WHEN 'f' THEN 'FULL' ELSE 'NOTHING' END));
    END IF;

    -- REFRESH and ANALYZE switch to the owner by themselves.
    IF stored AND c.relispopulated THEN
        RETURN QUERY VALUES (8, 'keeper', 'REFRESH ' || target), (9, 'keeper', 'ANALYZE ' || view);
    END IF;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_view IS 'widen_steps for a view';

CREATE FUNCTION seqlocal_internal.widen_index(index regclass)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    c pg_class := (SELECT r FROM pg_class r WHERE oid = index);
BEGIN
    IF c.relkind = 'i' AND (SELECT NOT indisvalid FROM pg_index WHERE indexrelid = index) THEN
        PERFORM seqlocal_internal.widen_refuse('pg_class', index, 'It is not valid.');
    END IF;
    IF NOT c.relispartition THEN
        RETURN NEXT (1, 'keeper'::text, 'DROP INDEX ' || index);
    END IF;
    RETURN NEXT (5, 'creator'::text, pg_get_indexdef(index));
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_index_properties(index);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_index IS 'widen_steps for an index';

-- Since version 18 a NOT NULL has a name, and ALTER TABLE gives the children's
-- their parent's when it rebuilds them.  An inherited constraint cannot be
-- renamed.  But a parent's adopts those that exist, so we add them from below.
CREATE FUNCTION seqlocal_internal.widen_not_null(object oid)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    root pg_constraint := (SELECT r FROM pg_constraint r WHERE oid = object);
    a record;
    c record;
    drops text[] := '{}';
    adds text[] := '{}';
    names_differ boolean := false;
BEGIN
    SELECT attname, attidentity INTO a
    FROM pg_attribute WHERE attrelid = root.conrelid AND attnum = root.conkey[1];
    FOR c IN
        WITH RECURSIVE tree AS (
            SELECT root.oid, root.conrelid, root.conname, false AS differs, 0 AS depth
            UNION ALL
            SELECT n.oid, n.conrelid, n.conname, n.conname <> tree.conname, depth + 1
            FROM tree JOIN pg_inherits ON inhparent = tree.conrelid
                 JOIN pg_attribute ON attrelid = inhrelid AND attname = a.attname
                 JOIN pg_constraint n
                     ON n.conrelid = inhrelid AND contype = 'n' AND conkey = ARRAY[attnum])
        SELECT n.oid, n.conrelid::regclass, n.conname, differs, conislocal, relispartition
        FROM tree JOIN pg_constraint n USING (oid) JOIN pg_class r ON r.oid = n.conrelid
        WHERE differs OR conislocal ORDER BY depth, n.oid
    LOOP
        IF c.differs AND (a.attidentity <> '' OR NOT (c.conislocal OR c.relispartition)) THEN
            RAISE feature_not_supported USING
                MESSAGE = format('cannot widen because of constraint %s on table %s',
                                 c.conname, c.conrelid),
                DETAIL = 'The server would give it the name of its parent''s constraint.';
        END IF;
        names_differ := names_differ OR c.differs;
        drops := drops || format('ALTER TABLE %s ALTER COLUMN %I DROP NOT NULL', c.conrelid, a.attname);
        adds := format('ALTER TABLE %s ADD CONSTRAINT %I %s',
                       c.conrelid, c.conname, pg_get_constraintdef(c.oid)) || adds;
    END LOOP;
    IF names_differ THEN
        RETURN QUERY SELECT 2, 'keeper', unnest(drops);
        RETURN QUERY SELECT 4, 'owner', unnest(adds);
    END IF;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_not_null IS
    'the commands that restore the names of the NOT NULL constraints of children';

-- Row security that is forced on the owner applies to the query that validates
-- a foreign key, and would hide the rows that are referred to.  That query runs
-- only if the commands are pasted.
CREATE FUNCTION seqlocal_internal.widen_row_security(object oid, action text)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE sql STABLE AS $$
    SELECT 6, 'owner', format('ALTER TABLE %s %s ROW LEVEL SECURITY', t.oid::regclass, action)
    FROM pg_constraint c JOIN pg_class r ON r.oid = conrelid, pg_class t
    WHERE c.oid = object AND contype = 'f' AND convalidated
      AND t.oid = ANY (ARRAY[conrelid, confrelid]
                       || ARRAY(SELECT relid::oid FROM pg_partition_tree(conrelid)))
      AND t.relforcerowsecurity AND pg_has_role(r.relowner, t.relowner, 'USAGE')
    ORDER BY t.oid
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_row_security IS
    'the commands that lift or restore forced row security around a foreign key';

CREATE FUNCTION seqlocal_internal.widen_constraint(object oid, is_rebuilt boolean)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    c pg_constraint := (SELECT r FROM pg_constraint r WHERE oid = object);
    relation regclass := c.conrelid;
    definition text := pg_get_constraintdef(object);
    addition text := format('ADD CONSTRAINT %I %s', c.conname, definition);
    options text;
BEGIN
    IF c.conrelid = 0 THEN
        PERFORM seqlocal_internal.widen_refuse('pg_constraint', object, 'It belongs to a domain.');
    ELSIF NOT is_rebuilt AND c.conindid = 0 AND EXISTS (
        SELECT FROM pg_inherits WHERE relation IN (inhrelid, inhparent))
    THEN
        PERFORM seqlocal_internal.widen_refuse('pg_constraint', object,
            'It would have to be dropped from a table that has a parent or children.');
    ELSIF EXISTS (SELECT FROM pg_trigger WHERE tgconstraint = object AND tgenabled <> 'O') THEN
        PERFORM seqlocal_internal.widen_refuse('pg_constraint', object,
            'The triggers that enforce it are disabled, or fire in another mode.');
    END IF;

    IF NOT is_rebuilt AND c.conparentid = 0 THEN
        RETURN NEXT (1, 'keeper'::text,
                     format('ALTER TABLE %s DROP CONSTRAINT %I', relation, c.conname));
    END IF;

    RETURN QUERY SELECT * FROM seqlocal_internal.widen_row_security(object, 'NO FORCE');
    IF is_rebuilt AND c.contype = 'n' AND c.coninhcount = 0 AND NOT c.connoinherit THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_not_null(object);
    ELSIF is_rebuilt OR (c.conname, c.convalidated) = (
        SELECT conname, convalidated FROM pg_constraint WHERE oid = c.conparentid AND contype = 'f')
    THEN
        NULL;
    ELSIF c.contype = 'f' THEN
        RETURN NEXT (6, 'creator'::text, format('ALTER TABLE %s %s', relation, addition));
    ELSIF c.conindid = 0 THEN
        RETURN NEXT (5, 'owner'::text, format('ALTER TABLE %s %s', relation, addition));
    ELSE
        -- Of a key's definition, the server leaves out the index's options.
        options := (SELECT seqlocal_internal.widen_options(reloptions) FROM pg_class
                    WHERE oid = c.conindid AND c.contype <> 'x');
        RETURN NEXT (5, 'creator'::text, concat(
            'ALTER TABLE ONLY ', relation, ' ',
            regexp_replace(addition, '( DEFERRABLE( INITIALLY DEFERRED)?)?$', ''),
            ' WITH (' || options || ')',
            CASE WHEN c.condeferrable THEN ' DEFERRABLE' END,
            CASE WHEN c.condeferred THEN ' INITIALLY DEFERRED' END));
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_index_properties(c.conindid);
    END IF;
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_row_security(object, 'FORCE');

    -- A child's constraint comes back NOT VALID if its parent's is.
    IF c.convalidated AND c.coninhcount > 0 AND c.contype IN ('c', 'n') AND EXISTS (
        SELECT FROM pg_inherits JOIN pg_constraint p ON p.conrelid = inhparent
        WHERE inhrelid = relation AND p.contype = c.contype AND NOT p.convalidated
          AND (p.conname = c.conname OR c.contype = 'n'))
    THEN
        RETURN NEXT (7, 'owner'::text,
                     format('ALTER TABLE %s VALIDATE CONSTRAINT %I', relation, c.conname));
    END IF;
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
        7, 'pg_constraint'::regclass, object, 0, format('CONSTRAINT %I ON %s', c.conname, relation));
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_constraint IS 'widen_steps for a constraint';

CREATE FUNCTION seqlocal_internal.widen_trigger(object oid)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    t pg_trigger := (SELECT r FROM pg_trigger r WHERE oid = object);
    named text := format('%I ON %s', t.tgname, t.tgrelid::regclass);
BEGIN
    IF t.tgparentid = 0 THEN
        RETURN QUERY VALUES (1, 'keeper', 'DROP TRIGGER ' || named),
                            (5, 'creator', pg_get_triggerdef(object));
    END IF;
    IF t.tgenabled <> 'O' THEN
        RETURN NEXT (5, 'keeper'::text, format('ALTER TABLE ONLY %s %s TRIGGER %I',
            t.tgrelid::regclass, seqlocal_internal.widen_firing(t.tgenabled), t.tgname));
    END IF;
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
        5, 'pg_trigger'::regclass, object, 0, 'TRIGGER ' || named);
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
        5, 'pg_constraint'::regclass, t.tgconstraint, 0, 'CONSTRAINT ' || named);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_trigger IS 'widen_steps for a trigger';

CREATE FUNCTION seqlocal_internal.widen_rule(object oid)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    w pg_rewrite := (SELECT r FROM pg_rewrite r WHERE oid = object);
    target text := format('RULE %I ON %s', w.rulename, w.ev_class::regclass);
BEGIN
    RETURN QUERY VALUES (1, 'keeper', 'DROP ' || target),
                        (5, 'creator', rtrim(pg_get_ruledef(object), ';'));
    IF w.ev_enabled <> 'O' THEN
        RETURN NEXT (5, 'keeper'::text, format('ALTER TABLE %s %s RULE %I',
            w.ev_class::regclass, seqlocal_internal.widen_firing(w.ev_enabled), w.rulename));
    END IF;
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
        5, 'pg_rewrite'::regclass, object, 0, target);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_rule IS 'widen_steps for a rule';

CREATE FUNCTION seqlocal_internal.widen_policy(object oid)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    p pg_policy := (SELECT r FROM pg_policy r WHERE oid = object);
    target text := format('POLICY %I ON %s', p.polname, p.polrelid::regclass);
BEGIN
    RETURN QUERY VALUES
        (1, 'keeper', 'DROP ' || target),
        (5, 'creator', concat(
            'CREATE ', target, CASE WHEN NOT p.polpermissive THEN ' AS RESTRICTIVE' END,
            ' FOR ', CASE p.polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT'
                         WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
            ' TO ', (SELECT string_agg(seqlocal_internal.widen_role(role), ', ')
                     FROM unnest(p.polroles) AS role),
            ' USING (' || pg_get_expr(p.polqual, p.polrelid) || ')',
            ' WITH CHECK (' || pg_get_expr(p.polwithcheck, p.polrelid) || ')'));
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
        5, 'pg_policy'::regclass, object, 0, target);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_policy IS 'widen_steps for a policy';

CREATE FUNCTION seqlocal_internal.widen_routine(routine regprocedure)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    p record;
    target text := 'ROUTINE ' || routine;
    definition text;
BEGIN
    SELECT prokind, prosqlbody IS NULL AS is_string, pronamespace, proowner, proacl INTO p
    FROM pg_proc WHERE oid = routine;
    IF p.prokind = 'a' THEN
        PERFORM seqlocal_internal.widen_refuse('pg_proc', routine, 'It is an aggregate.');
    END IF;

    -- Another role may take the name once it is free, so replace nothing.
    definition := regexp_replace(rtrim(pg_get_functiondef(routine), E'\n'),
                                 '^CREATE OR REPLACE', 'CREATE');

    -- A body in a string may name what does not exist yet, or rely on a path.
    IF p.is_string THEN
        definition := format('SET check_function_bodies = off; %s; RESET check_function_bodies',
                             definition);
    END IF;
    RETURN QUERY VALUES
        (1, 'keeper', 'DROP ' || target),
        (5, 'creator', definition),
        (5, 'creator', format('ALTER %s OWNER TO %s', target, p.proowner::regrole));
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_privileges(
        target, 'f', p.pronamespace, p.proowner, p.proacl);
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_remarks(
        5, 'pg_proc'::regclass, routine, 0, target);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_routine IS 'widen_steps for a function or procedure';

CREATE FUNCTION seqlocal_internal.widen_statistics(object oid)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
DECLARE
    s pg_statistic_ext := (SELECT r FROM pg_statistic_ext r WHERE oid = object);
    target text := format('STATISTICS %s.%I', s.stxnamespace::regnamespace, s.stxname);
BEGIN
    RETURN QUERY VALUES
        (1, 'caller', 'DROP ' || target),
        (5, 'creator', pg_get_statisticsobjdef(object)),
        (5, 'caller', format('ALTER %s OWNER TO %s', target, s.stxowner::regrole));
    IF s.stxstattarget >= 0 THEN
        RETURN NEXT (5, 'caller'::text, format('ALTER %s SET STATISTICS %s', target, s.stxstattarget));
    END IF;
    RETURN QUERY SELECT stage, 'caller', command FROM seqlocal_internal.widen_remarks(
        5, 'pg_statistic_ext'::regclass, object, 0, target);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_statistics IS 'widen_steps for extended statistics';

-- A row filter can use only the server's own types and functions.
CREATE FUNCTION seqlocal_internal.widen_publication(object oid)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE sql STABLE AS $$
    SELECT stage, 'caller',
           format('ALTER PUBLICATION %I %s TABLE ONLY %s%s', pubname, verb, prrelid::regclass, rest)
    FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid,
         LATERAL (VALUES (1, 'DROP', ''), (5, 'ADD', concat(
             (SELECT ' (' || string_agg(quote_ident(attname), ', ' ORDER BY attnum) || ')'
              FROM pg_attribute WHERE attrelid = prrelid AND attnum = ANY (prattrs)),
             ' WHERE (' || pg_get_expr(prqual, prrelid) || ')'))) AS v (stage, verb, rest)
    WHERE r.oid = object
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_publication IS
    'widen_steps for a table in a publication';

CREATE FUNCTION seqlocal_internal.widen_default(object oid)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE sql STABLE AS $$
    SELECT stage, runner,
           format('ALTER TABLE ONLY %s ALTER COLUMN %I %s', adrelid::regclass, attname, clause)
    FROM pg_attrdef d JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum),
         LATERAL (VALUES (1, 'keeper', 'DROP DEFAULT'),
                         (5, 'creator', 'SET DEFAULT ' || pg_get_expr(adbin, adrelid)))
             AS v (stage, runner, clause)
    WHERE d.oid = object
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_default IS 'widen_steps for a default';

-- The first row is no command, but clauses for the table's one ALTER TABLE.
CREATE FUNCTION seqlocal_internal.widen_generated(relation regclass, part integer, is_narrow boolean)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
        SELECT 3, 'keeper', format(
            'DROP COLUMN %1$I, ADD COLUMN %1$I %2$s%3$s GENERATED ALWAYS AS (%4$s) %5$s%6$s',
            attname, CASE WHEN is_narrow THEN 'bigint' ELSE format_type(atttypid, atttypmod) END,
            CASE WHEN attcollation <> typcollation THEN ' COLLATE ' || attcollation::regcollation END,
            pg_get_expr(adbin, adrelid), CASE attgenerated WHEN 's' THEN 'STORED' ELSE 'VIRTUAL' END,
            CASE WHEN attnotnull AND NOT EXISTS (
                SELECT FROM pg_constraint
                WHERE conrelid = relation AND contype = 'n' AND conkey = ARRAY[attnum])
            THEN ' NOT NULL' END)
        FROM pg_attribute
             JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
             JOIN pg_type t ON t.oid = atttypid
        WHERE attrelid = relation AND attnum = part;
    RETURN QUERY SELECT * FROM seqlocal_internal.widen_column_properties(relation, part, true);
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_generated IS 'widen_steps for a generated column';

-- For a constraint, "flag" says that ALTER TABLE rebuilds it.  For a generated
-- column, it says that it is to become a bigint.
CREATE FUNCTION seqlocal_internal.widen_steps(class oid, object oid, part integer, flag boolean)
RETURNS SETOF seqlocal_internal.widen_step LANGUAGE plpgsql STABLE AS $$
BEGIN
    CASE class::regclass::text
    WHEN 'pg_class' THEN
        IF part > 0 THEN
            RETURN QUERY SELECT * FROM seqlocal_internal.widen_generated(object, part, flag);
        ELSIF EXISTS (SELECT FROM pg_index WHERE indexrelid = object) THEN
            RETURN QUERY SELECT * FROM seqlocal_internal.widen_index(object);
        ELSE
            RETURN QUERY SELECT * FROM seqlocal_internal.widen_view(object);
        END IF;
    WHEN 'pg_attrdef' THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_default(object);
    WHEN 'pg_constraint' THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_constraint(object, flag);
    WHEN 'pg_policy' THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_policy(object);
    WHEN 'pg_proc' THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_routine(object);
    WHEN 'pg_publication_rel' THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_publication(object);
    WHEN 'pg_rewrite' THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_rule(object);
    WHEN 'pg_statistic_ext' THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_statistics(object);
    WHEN 'pg_trigger' THEN
        RETURN QUERY SELECT * FROM seqlocal_internal.widen_trigger(object);
    END CASE;
END
$$;
COMMENT ON FUNCTION seqlocal_internal.widen_steps IS
    'the commands that drop an object and create it again';
