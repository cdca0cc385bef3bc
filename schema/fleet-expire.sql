-- Retention without TTL. This prints the statements that delete the days more than 30 days past. Feed them
-- back to the server, daily, on every server:
--
--     clickhouse-client <fleet-expire.sql | clickhouse-client --multiquery

SELECT DISTINCT concat('ALTER TABLE perfconv.', table, ' DROP PARTITION ID \'', partition_id, '\';')
FROM system.parts
WHERE database = 'perfconv' AND active AND max_date < today() - 30
FORMAT TabSeparatedRaw
