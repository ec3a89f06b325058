-- What works in this backend; see status.c

CREATE FUNCTION seqlocal.status()
RETURNS TABLE (feature text, available boolean, reason text, cure text)
AS 'MODULE_PATHNAME', 'seqlocal_status' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.status IS
    'what works in this backend; for the rest, the reason and the cure';

DO $$
DECLARE
    preload record;
BEGIN
    SELECT * INTO preload FROM seqlocal.status() WHERE feature = 'preloaded';
    IF NOT preload.available THEN
        RAISE WARNING 'seqlocal is not preloaded'
            USING DETAIL = preload.reason, HINT = preload.cure;
    END IF;
END
$$;
