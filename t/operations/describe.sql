-- The extension's objects, with their definitions, privileges and comments, in
-- a form that is the same in every database.  pg_upgrade stores no privileges
-- that equal the default, so those are spelled out.  It also gives a view's
-- VALUES a subquery, which prints with one more space.

WITH members (classid, objid) AS (
    SELECT classid, objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE refclassid = 'pg_extension'::regclass AND deptype = 'e'
      AND extname = 'seqlocal'
    UNION SELECT tableoid, oid FROM pg_extension WHERE extname = 'seqlocal'
    UNION SELECT tableoid, oid FROM pg_namespace WHERE nspname ^@ 'seqlocal'
    UNION SELECT classid, objid FROM pg_depend
    WHERE refclassid = 'pg_namespace'::regclass
      AND refobjid::regnamespace::text ^@ 'seqlocal'
), details (classid, objid, definition, acl, default_acl) AS (
    SELECT tableoid, oid, pg_get_functiondef(oid), proacl,
           acldefault('f', proowner)
    FROM pg_proc WHERE pronamespace::regnamespace::text ^@ 'seqlocal'
    UNION ALL
    SELECT tableoid, oid,
           concat(replace(pg_get_viewdef(oid), '( VALUES', '(VALUES'), reloptions, ARRAY(
               SELECT (attname, atttypid::regtype, attacl,
                       col_description(attrelid, attnum))
               FROM pg_attribute WHERE attrelid = c.oid ORDER BY attnum)),
           relacl, acldefault('r', relowner)
    FROM pg_class c WHERE relnamespace::regnamespace::text ^@ 'seqlocal'
    UNION ALL
    SELECT tableoid, oid, (typinput, typoutput, typlen, typbyval)::text, typacl,
           acldefault('T', typowner)
    FROM pg_type
    UNION ALL
    SELECT tableoid, oid,
           (evtevent, evtfoid::regproc, evtenabled, evttags)::text, NULL, NULL
    FROM pg_event_trigger
    UNION ALL
    SELECT tableoid, oid, (extversion, extrelocatable, extcondition)::text,
           NULL, NULL
    FROM pg_extension
    UNION ALL
    SELECT tableoid, oid, NULL, nspacl, acldefault('n', nspowner)
    FROM pg_namespace
)
SELECT pg_describe_object(classid, objid, 0) COLLATE "C", definition,
       ARRAY(SELECT unnest(coalesce(acl, default_acl))::text ORDER BY 1),
       ARRAY(SELECT unnest(coalesce(initprivs, default_acl))::text ORDER BY 1),
       obj_description(objid, classid::regclass::name)
FROM members LEFT JOIN details USING (classid, objid)
     LEFT JOIN pg_init_privs ON (classoid, objoid) = (classid, objid)
ORDER BY 1;
