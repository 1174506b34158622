SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE FUNCTION public.from_ms(bigint) RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    RETURN ('1970-01-01 00:00:00+00'::timestamp with time zone + (($1)::double precision * '00:00:00.001'::interval));
CREATE FUNCTION public.must(holds boolean, otherwise text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NOT holds THEN
        RAISE EXCEPTION '%', otherwise USING ERRCODE = '42000';
    END IF;
END $$;
CREATE FUNCTION public.refuse_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE EXCEPTION 'the audit trail is append-only';
END $$;
CREATE FUNCTION public.to_ms(timestamp with time zone) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN (((date_part('epoch'::text, $1) * (1000000)::double precision))::bigint / 1000);
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.accounts (
    name text NOT NULL,
    role text NOT NULL,
    groups text[] NOT NULL,
    password_hash text NOT NULL,
    disabled boolean DEFAULT false NOT NULL,
    slack text DEFAULT ''::text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT accounts_role_check CHECK ((role = ANY (ARRAY['approver'::text, 'auditor'::text, 'admin'::text])))
);
CREATE TABLE public.agent_messages (
    id bigint NOT NULL,
    recipient text NOT NULL,
    sender text NOT NULL,
    text text NOT NULL,
    marks text NOT NULL,
    sent_at bigint NOT NULL
);
ALTER TABLE public.agent_messages ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.agent_messages_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.approvals (
    prompt text NOT NULL COLLATE pg_catalog."C",
    account text NOT NULL,
    on_web boolean NOT NULL,
    approved_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.audit_books (
    book bigint NOT NULL,
    first_at timestamp with time zone NOT NULL,
    last_at timestamp with time zone NOT NULL,
    sessions integer[] NOT NULL,
    session_pages bigint[] NOT NULL
);
ALTER TABLE ONLY public.audit_books ALTER COLUMN sessions SET STORAGE EXTERNAL;
CREATE TABLE public.audit_chains (
    id text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    writer text NOT NULL,
    backend integer DEFAULT pg_backend_pid() NOT NULL,
    started_at timestamp with time zone NOT NULL,
    after_chain text NOT NULL,
    after_seq bigint NOT NULL,
    after_hash text NOT NULL,
    length bigint NOT NULL,
    head text NOT NULL
);
ALTER TABLE public.audit_chains ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.audit_chains_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.audit_events (
    id bigint NOT NULL,
    seq bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    chain text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    request text NOT NULL COLLATE pg_catalog."C",
    agent text NOT NULL,
    actor text NOT NULL,
    session text DEFAULT ''::text NOT NULL,
    tool text DEFAULT ''::text NOT NULL,
    status text DEFAULT ''::text NOT NULL,
    rule text DEFAULT ''::text NOT NULL,
    approvers text DEFAULT ''::text NOT NULL,
    masked text DEFAULT ''::text NOT NULL,
    payload text NOT NULL,
    salt text NOT NULL,
    hash text NOT NULL
);
ALTER TABLE ONLY public.audit_events ALTER COLUMN masked SET COMPRESSION lz4;
ALTER TABLE ONLY public.audit_events ALTER COLUMN payload SET COMPRESSION lz4;
ALTER TABLE public.audit_events ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.audit_events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE VIEW public.audit_log AS
 SELECT audit_events.id AS number,
    audit_events.at,
    audit_events.kind,
    audit_events.request AS id,
    audit_events.agent,
    audit_events.actor,
    audit_events.session,
    audit_events.tool,
    audit_events.status,
    audit_events.rule,
    string_to_array(audit_events.approvers, ','::text) AS approvers,
    (audit_events.masked <> ''::text) AS masked,
    (regexp_replace(COALESCE(NULLIF(audit_events.masked, ''::text), audit_events.payload), '(?<!\\)((?:\\\\)*)\\u0000'::text, '\1\\ufffd'::text, 'g'::text))::json AS payload
   FROM public.audit_events;
CREATE TABLE public.audit_prunes (
    through bigint NOT NULL,
    record text NOT NULL
);
CREATE TABLE public.audit_sums (
    book bigint NOT NULL,
    pages bigint NOT NULL,
    events bigint NOT NULL,
    kind text NOT NULL,
    agent text NOT NULL,
    actor text NOT NULL,
    tool text NOT NULL,
    status text NOT NULL,
    rule text NOT NULL,
    approvers text NOT NULL
);
CREATE TABLE public.audit_topic (
    sent bigint NOT NULL
);
CREATE TABLE public.audit_witnessed (
    chain text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.executors (
    public_key text NOT NULL,
    name text NOT NULL,
    pools text[] NOT NULL,
    levels text[] DEFAULT '{}'::text[] NOT NULL,
    levels_at bigint DEFAULT 0 NOT NULL,
    revoked boolean DEFAULT false NOT NULL,
    enrolled_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.frozen_agents (
    name text NOT NULL,
    frozen_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.grants (
    id text NOT NULL,
    request text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL,
    agent text NOT NULL,
    account text NOT NULL,
    uses bigint NOT NULL,
    used bigint DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.mcp_calls (
    call text NOT NULL COLLATE pg_catalog."C",
    agent text NOT NULL COLLATE pg_catalog."C",
    request_id text NOT NULL COLLATE pg_catalog."C",
    holder text NOT NULL COLLATE pg_catalog."C",
    joined_at timestamp with time zone DEFAULT now() NOT NULL,
    busy_until timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL
);
CREATE TABLE public.memory_marks (
    id bigint NOT NULL,
    agent text NOT NULL,
    session_id text NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL
);
ALTER TABLE public.memory_marks ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.memory_marks_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.memory_milestones (
    id bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    succeeded boolean NOT NULL,
    at bigint NOT NULL
);
ALTER TABLE public.memory_milestones ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.memory_milestones_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.memory_shares (
    request text NOT NULL COLLATE pg_catalog."C",
    agent text NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    amount bigint NOT NULL,
    window_ms bigint NOT NULL,
    expires_at bigint,
    CONSTRAINT memory_shares_amount_check CHECK ((amount > 0))
);
CREATE TABLE public.memory_totals (
    key text NOT NULL COLLATE pg_catalog."C",
    amount numeric NOT NULL
);
CREATE TABLE public.migrations (
    version integer NOT NULL,
    name text NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.notice_sinks (
    name text NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL,
    not_before timestamp with time zone DEFAULT now() NOT NULL,
    failures bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.notices (
    id bigint NOT NULL,
    sink text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    audience text NOT NULL,
    lane text NOT NULL COLLATE pg_catalog."C",
    payload text NOT NULL,
    refusals bigint DEFAULT 0 NOT NULL,
    not_before timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.notices ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.notices_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.outbox (
    id bigint NOT NULL,
    topic text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    signature text NOT NULL,
    payload text NOT NULL,
    not_before timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL
);
ALTER TABLE public.outbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.parcels (
    id text NOT NULL COLLATE pg_catalog."C",
    made_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    letters bytea NOT NULL
);
ALTER TABLE ONLY public.parcels ALTER COLUMN letters SET STORAGE EXTERNAL;
CREATE TABLE public.requests (
    id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    agent text NOT NULL COLLATE pg_catalog."C",
    request_id text NOT NULL COLLATE pg_catalog."C",
    session_id text NOT NULL COLLATE pg_catalog."C",
    tool_name text NOT NULL COLLATE pg_catalog."C",
    fingerprint text NOT NULL,
    body text NOT NULL,
    action text NOT NULL,
    digest text NOT NULL COLLATE pg_catalog."C",
    sensitive text DEFAULT ''::text NOT NULL,
    status text NOT NULL,
    rule text NOT NULL,
    needs text NOT NULL,
    prompt text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    replaced_by text DEFAULT ''::text NOT NULL,
    parent text DEFAULT ''::text NOT NULL,
    side text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    findings text DEFAULT ''::text NOT NULL,
    preview text DEFAULT ''::text NOT NULL,
    tied boolean DEFAULT false NOT NULL,
    has_shares boolean DEFAULT false NOT NULL,
    marks text DEFAULT ''::text NOT NULL,
    milestones text DEFAULT ''::text NOT NULL,
    origin text DEFAULT ''::text NOT NULL,
    pruned bigint DEFAULT 0 NOT NULL,
    decided_by text NOT NULL,
    result text NOT NULL,
    pool text NOT NULL,
    idempotent boolean NOT NULL,
    attempt bigint NOT NULL,
    claim_key text NOT NULL,
    claim_nonce text NOT NULL,
    stop_reason text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    changed_at timestamp with time zone NOT NULL,
    due_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY public.requests ALTER COLUMN body SET COMPRESSION lz4;
ALTER TABLE ONLY public.requests ALTER COLUMN action SET COMPRESSION lz4;
ALTER TABLE ONLY public.requests ALTER COLUMN result SET COMPRESSION lz4;
CREATE VIEW public.request_log AS
 SELECT requests.id,
    requests.agent,
    requests.request_id,
    requests.session_id AS session,
    requests.tool_name AS tool,
    requests.status,
    requests.rule,
    string_to_array(requests.decided_by, ','::text) AS approvers,
    requests.created_at,
    requests.changed_at
   FROM public.requests
  WHERE (requests.parent = ''::text);
ALTER TABLE public.requests ALTER COLUMN seq ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.requests_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.rule_files (
    rule_set text NOT NULL,
    place integer NOT NULL,
    name text NOT NULL,
    content bytea NOT NULL
);
CREATE TABLE public.rule_sets (
    digest text NOT NULL,
    first_loaded_at timestamp with time zone DEFAULT now() NOT NULL,
    last_loaded_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.signin_attempts (
    name_digest text NOT NULL,
    count bigint NOT NULL,
    ends_at timestamp with time zone NOT NULL
);
CREATE TABLE public.slack_posts (
    key text NOT NULL COLLATE pg_catalog."C",
    route text NOT NULL,
    lane text NOT NULL COLLATE pg_catalog."C",
    channel text NOT NULL,
    ts text NOT NULL,
    posted_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
);
CREATE TABLE public.tokens (
    digest text NOT NULL,
    kind text NOT NULL,
    subject text NOT NULL,
    session_id text DEFAULT ''::text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.verdict_sums (
    slot timestamp with time zone NOT NULL,
    allowed bigint NOT NULL,
    asked bigint NOT NULL,
    denied bigint NOT NULL,
    invalid bigint NOT NULL
);
CREATE TABLE public.workspaces (
    agent text NOT NULL,
    session_id text NOT NULL,
    folder text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
COPY public.accounts (name, role, groups, password_hash, disabled, slack, created_at) FROM stdin;
first	admin	{}		f		2027-01-01 05:11:23.966271+00
\.
COPY public.agent_messages (id, recipient, sender, text, marks, sent_at) FROM stdin;
\.
COPY public.approvals (prompt, account, on_web, approved_at) FROM stdin;
1a2cfa8f1005317398cc3f90	first	f	2027-01-01 05:11:25.26695+00
\.
COPY public.audit_books (book, first_at, last_at, sessions, session_pages) FROM stdin;
\.
COPY public.audit_chains (id, number, writer, backend, started_at, after_chain, after_seq, after_hash, length, head) FROM stdin;
4ccbee71df3537c6	1	vm:27480	27481	2027-01-01 05:11:23.903+00		0		1	e37a53c215df67bb35efe0fb978ce229e350e1c5e0b34d03566be91915b8f216
e50e2b2afcd90d4a	2	vm:27483	27484	2027-01-01 05:11:23.966+00	4ccbee71df3537c6	1	e37a53c215df67bb35efe0fb978ce229e350e1c5e0b34d03566be91915b8f216	1	018ed4b8af33f2c53abe9a2efc232724cbb410c53e80a8d3744bbe62d6740f05
c180f2519165bcb6	4	vm:27512	27513	2027-01-01 05:11:24.025+00	bd9b4bb0c040d0e0	1	b74a5d1dd8cc547ab549160e8aa46cf6df7c7622ff3158cfa937302d31c007d0	1	f51aca070504d64014bb04a2609e66a2efd8b78278bdbfa34a35f5daffaec55f
95fe69ac6320b91b	5	vm:27441	27458	2027-01-01 05:11:25.184+00	c180f2519165bcb6	1	f51aca070504d64014bb04a2609e66a2efd8b78278bdbfa34a35f5daffaec55f	2	bfebd42b628839d355cb668f28974150cc6f60ae1e7f3bc37827b900fa455db4
bd9b4bb0c040d0e0	3	vm:27441	27444	2027-01-01 05:11:24.003+00	e50e2b2afcd90d4a	1	018ed4b8af33f2c53abe9a2efc232724cbb410c53e80a8d3744bbe62d6740f05	22	313935632f47bd2e38558879f4c676dca408ea1dfe515082d3f02d80c805b62a
\.
COPY public.audit_events (id, seq, at, chain, kind, request, agent, actor, session, tool, status, rule, approvers, masked, payload, salt, hash) FROM stdin;
1	1	2027-01-01 05:11:23.903+00	4ccbee71df3537c6	executor.enrolled			shell:root							{"name":"executor1","key":"ed25519:FTVUreq7Ne/6RgcDxjS1l7GiP+GVsx/lwygykBSA8xE=","pools":["default"],"revoked":false}	74dce9e965e02d5d5aa4a6d890eee1e7	e37a53c215df67bb35efe0fb978ce229e350e1c5e0b34d03566be91915b8f216
2	1	2027-01-01 05:11:23.966+00	e50e2b2afcd90d4a	account.added			shell:root							{"name":"first","role":"admin","groups":[],"has_password":false,"disabled":false}	9febc0aa247333b5415203f03d4f235d	018ed4b8af33f2c53abe9a2efc232724cbb410c53e80a8d3744bbe62d6740f05
3	1	2027-01-01 05:11:24.003+00	bd9b4bb0c040d0e0	audit.witnessed										{"chains":[{"chain":"4ccbee71df3537c6","length":1,"head":"e37a53c215df67bb35efe0fb978ce229e350e1c5e0b34d03566be91915b8f216"},{"chain":"e50e2b2afcd90d4a","length":1,"head":"018ed4b8af33f2c53abe9a2efc232724cbb410c53e80a8d3744bbe62d6740f05"}]}	dca5c6f2512f107d40fa7559d0d192fd	b74a5d1dd8cc547ab549160e8aa46cf6df7c7622ff3158cfa937302d31c007d0
4	1	2027-01-01 05:11:24.025+00	c180f2519165bcb6	account.token_issued			shell:root							{"name":"first","role":"admin","groups":[],"has_password":false,"disabled":false}	73f1fe410081f01eac71b1343b3d94d4	f51aca070504d64014bb04a2609e66a2efd8b78278bdbfa34a35f5daffaec55f
5	2	2027-01-01 05:11:24.226+00	bd9b4bb0c040d0e0	audit.witnessed										{"chains":[{"chain":"c180f2519165bcb6","length":1,"head":"f51aca070504d64014bb04a2609e66a2efd8b78278bdbfa34a35f5daffaec55f"}]}	88b33470a114e7fc132fd0e7ab50f28d	c06b2dffaf050dc951bc9f48c932779dccce36375b8046b793638727e55999b9
6	3	2027-01-01 05:11:24.971+00	bd9b4bb0c040d0e0	request.received	1a2cfa8f02ba34dfd79eeb25	worker			note	allowed	work		{"request_id":"allowed","source":{"topic":"taa16865ac53c.requests.worker","partition":0,"offset":0},"body":"{\\"request_id\\": \\"allowed\\", \\"tool_name\\": \\"note\\", \\"parameters\\": {\\"text\\": \\"x\\", \\"pin\\": \\"[masked]\\"}}","verdict":"allow","rule":"work","reason":"The rule \\"work\\" allows this.","rule_set":"6d631272b0875356c71e55dbbf29a3f26d5a83d1f6a282471af7dd7520076b0c","digest":"masked","action":{"agent":"worker","tool":"note","parameters":{"text":"x","pin":"[masked]"}},"result":{"request_id":"allowed","status":"allowed","reason":"The rule \\"work\\" allows this.","retryable":false,"rule":"work","parameters":{"text":"x","pin":"[masked]"}}}	{"request_id":"allowed","source":{"topic":"taa16865ac53c.requests.worker","partition":0,"offset":0},"body":"{\\"request_id\\": \\"allowed\\", \\"tool_name\\": \\"note\\", \\"parameters\\": {\\"text\\": \\"x\\", \\"pin\\": \\"pin-4711-secret\\"}}","verdict":"allow","rule":"work","reason":"The rule \\"work\\" allows this.","rule_set":"6d631272b0875356c71e55dbbf29a3f26d5a83d1f6a282471af7dd7520076b0c","digest":"a7f85565a3e9a4131acb6a51d4e8902fabd19927e950ff811db8cc2ac41347c3","action":{"agent":"worker","tool":"note","parameters":{"text":"x","pin":"pin-4711-secret"}},"result":{"request_id":"allowed","status":"allowed","reason":"The rule \\"work\\" allows this.","retryable":false,"rule":"work","parameters":{"text":"x","pin":"pin-4711-secret"}}}	ed822cce45695d5015a63d69a866e07b	cdac2c8149976d829d90200321aa3a72726701fd50d5e3dcaca52844ba7cf1cf
7	4	2027-01-01 05:11:25.035+00	bd9b4bb0c040d0e0	request.received	1a2cfa8f06b131275a688358	worker			nothing	invalid				{"request_id":"invalid","source":{"topic":"taa16865ac53c.requests.worker","partition":0,"offset":1},"body":"{\\"request_id\\": \\"invalid\\", \\"tool_name\\": \\"nothing\\", \\"parameters\\": {}}","verdict":"invalid","reason":"This agent has no tool \\"nothing\\"; its tools are: echo, far, gated, note, previewed.","rule_set":"6d631272b0875356c71e55dbbf29a3f26d5a83d1f6a282471af7dd7520076b0c","result":{"request_id":"invalid","status":"invalid","reason":"This agent has no tool \\"nothing\\"; its tools are: echo, far, gated, note, previewed.","retryable":false}}	4ad218d1bfeb46de21091c692745f083	fe9673c40d32783eecb906cda257c42c1afb1156166021a5000802de7b13e7c0
8	5	2027-01-01 05:11:25.1+00	bd9b4bb0c040d0e0	request.received	1a2cfa8f0ac7e4bb52f0e6a7	worker			echo		work			{"request_id":"succeeded","source":{"topic":"taa16865ac53c.requests.worker","partition":0,"offset":2},"body":"{\\"request_id\\": \\"succeeded\\", \\"tool_name\\": \\"echo\\", \\"parameters\\": {\\"script\\": \\"echo done\\"}}","verdict":"allow","rule":"work","reason":"The rule \\"work\\" allows this.","rule_set":"6d631272b0875356c71e55dbbf29a3f26d5a83d1f6a282471af7dd7520076b0c","digest":"143ef0594bf6734ee494c84c8fa319dba28d20f7cdc23f97dfac7a43004ddb93","action":{"agent":"worker","tool":"echo","parameters":{"script":"echo done"},"run":{"kind":"code","language":"shell","source":"echo done"},"sandbox":{"isolation":"container","time_ms":30000,"memory":268435456,"processes":64,"disk":67108864,"output":65536,"mounts":[],"network":[]}}}	4705100c6f10d8f7a850b4f66d8b2c21	9c6017ead300acc062383d30bec6635377b443d532c8fabf276a44ecc767ded4
9	6	2027-01-01 05:11:25.1+00	bd9b4bb0c040d0e0	job.queued	1a2cfa8f0ac7e4bb52f0e6a7	worker			echo		work			{"pool":"default","attempt":1,"digest":"143ef0594bf6734ee494c84c8fa319dba28d20f7cdc23f97dfac7a43004ddb93","due_at":"2027-01-01T05:21:25.100Z"}	b80b31b82c418833a03da38d5ffe18e4	3adde3352c26cc83714b3dfb694ef5ceaf7bae6c23468c5b735da3e3c70800fb
10	7	2027-01-01 05:11:25.114+00	bd9b4bb0c040d0e0	job.claimed	1a2cfa8f0ac7e4bb52f0e6a7	worker	executor:executor1		echo		work			{"key":"ed25519:FTVUreq7Ne/6RgcDxjS1l7GiP+GVsx/lwygykBSA8xE=","attempt":1}	cd433aa4e30f8c9bc0a5b8d074f57341	7da8b43c6621fb42a4113e07b5ee95e50fb456ae5d462928419d0ccc6d30ef2e
11	8	2027-01-01 05:11:25.126+00	bd9b4bb0c040d0e0	request.finished	1a2cfa8f0ac7e4bb52f0e6a7	worker	executor:executor1		echo	succeeded	work			{"request_id":"succeeded","status":"succeeded","reason":"The job succeeded.","retryable":false,"rule":"work","output":{"exit_code":0,"stdout":"done\\n","stderr":"","layers":["namespaces","seccomp","landlock","cgroups"]}}	ea9b4c1dbc7159c6bdb98af46294ffaf	67277250ca21af517c094e8dae8538ec84e2a11b38c6cf37db8464230df40dc8
12	1	2027-01-01 05:11:25.184+00	95fe69ac6320b91b	request.received	1a2cfa8f1005317398cc3f90	worker			gated	pending	gate			{"request_id":"approved","source":{"topic":"taa16865ac53c.requests.worker","partition":0,"offset":3},"body":"{\\"request_id\\": \\"approved\\", \\"tool_name\\": \\"gated\\", \\"parameters\\": {\\"script\\": \\"echo approved\\"}}","verdict":"ask","rule":"gate","reason":"The rule \\"gate\\" needs a person to approve this.","rule_set":"6d631272b0875356c71e55dbbf29a3f26d5a83d1f6a282471af7dd7520076b0c","needs":[{"rule":"gate","reason":"The rule \\"gate\\" needs a person to approve this.","count":1,"wait_ms":3600000,"web_only":false,"grant_ms":0,"grant_uses":0}],"digest":"e9887c52734dda2fe80b48d43092b88e585a33e09db1887decb666633f579bf1","action":{"agent":"worker","tool":"gated","parameters":{"script":"echo approved"},"run":{"kind":"code","language":"shell","source":"echo approved"},"sandbox":{"isolation":"container","time_ms":30000,"memory":268435456,"processes":64,"disk":67108864,"output":65536,"mounts":[],"network":[]}},"result":{"request_id":"approved","status":"pending","reason":"The rule \\"gate\\" needs a person to approve this.","retryable":false,"rule":"gate"}}	71a5cae0414fba60762a2d307d24ae12	f545aff6a6255059227c3bb03bb241c22b2542b57d16e9fa7f94880ad94b7240
13	9	2027-01-01 05:11:25.266+00	bd9b4bb0c040d0e0	approval.given	1a2cfa8f1005317398cc3f90	worker	first		gated		gate	first		{"door":"api","digest":"e9887c52734dda2fe80b48d43092b88e585a33e09db1887decb666633f579bf1"}	714863e871bcf4673bb6cc9562b4fa47	f857120e07a35f04f8a096675e5b0e5846588bd0b5572f0999219a695ed0efa7
14	10	2027-01-01 05:11:25.266+00	bd9b4bb0c040d0e0	approval.rechecked	1a2cfa8f1005317398cc3f90	worker			gated		gate			{"verdict":"ask","rule":"gate","rule_set":"6d631272b0875356c71e55dbbf29a3f26d5a83d1f6a282471af7dd7520076b0c"}	0e80f97382d61c07498626fbbe6f9ae3	8a9aaad29cde2c150f177d7e467eb2c30fb679066d6ddbc9d686fdd8cf91dfe3
15	11	2027-01-01 05:11:25.266+00	bd9b4bb0c040d0e0	job.queued	1a2cfa8f1005317398cc3f90	worker			gated		gate	first		{"pool":"default","attempt":1,"digest":"e9887c52734dda2fe80b48d43092b88e585a33e09db1887decb666633f579bf1","due_at":"2027-01-01T05:21:25.266Z"}	92cb4fd42e018604d19fcb790ed61b0c	6856edeac4ff641b59eda1e0ff9ec5882e7b4b5235f7161c2aa97c86f7871761
16	12	2027-01-01 05:11:25.298+00	bd9b4bb0c040d0e0	job.claimed	1a2cfa8f1005317398cc3f90	worker	executor:executor1		gated		gate	first		{"key":"ed25519:FTVUreq7Ne/6RgcDxjS1l7GiP+GVsx/lwygykBSA8xE=","attempt":1}	b0a401f9ef416ace9b4c828e509fbe32	ccb8286c5cac6331d45766db53b02da097d9fe2e8e0ada4ed22ded2b7ac4c04b
17	13	2027-01-01 05:11:25.315+00	bd9b4bb0c040d0e0	request.finished	1a2cfa8f1005317398cc3f90	worker	executor:executor1		gated	succeeded	gate	first		{"request_id":"approved","status":"succeeded","reason":"The job succeeded.","retryable":false,"rule":"gate","decided_by":["first"],"output":{"exit_code":0,"stdout":"approved\\n","stderr":"","layers":["namespaces","seccomp","landlock","cgroups"]}}	ab5fcfbfd08c30b0dd113bb29799d730	30dc3dd8bd13fc219eb228cea036f12277cb6887b21aca1103cbe5154cfcb987
18	14	2027-01-01 05:11:25.365+00	bd9b4bb0c040d0e0	request.received	1a2cfa8f1b53d99aa5f9695d	worker			gated	pending	gate			{"request_id":"pending","source":{"topic":"taa16865ac53c.requests.worker","partition":0,"offset":4},"body":"{\\"request_id\\": \\"pending\\", \\"tool_name\\": \\"gated\\", \\"parameters\\": {\\"script\\": \\"echo pending ran\\"}}","verdict":"ask","rule":"gate","reason":"The rule \\"gate\\" needs a person to approve this.","rule_set":"6d631272b0875356c71e55dbbf29a3f26d5a83d1f6a282471af7dd7520076b0c","needs":[{"rule":"gate","reason":"The rule \\"gate\\" needs a person to approve this.","count":1,"wait_ms":3600000,"web_only":false,"grant_ms":0,"grant_uses":0}],"digest":"31d8be0dc54bc764733c66b8e50037599f4ef84d4d383cb09473a0c446c99122","action":{"agent":"worker","tool":"gated","parameters":{"script":"echo pending ran"},"run":{"kind":"code","language":"shell","source":"echo pending ran"},"sandbox":{"isolation":"container","time_ms":30000,"memory":268435456,"processes":64,"disk":67108864,"output":65536,"mounts":[],"network":[]}},"result":{"request_id":"pending","status":"pending","reason":"The rule \\"gate\\" needs a person to approve this.","retryable":false,"rule":"gate"}}	e845c7caac5809973335e665f4c50a45	1245ee564388bcc331ad7eae03cb6a257bde3180d6c32eca1081fc2bcd2b7f0e
19	15	2027-01-01 05:11:25.439+00	bd9b4bb0c040d0e0	request.received	1a2cfa8f1ffb38861b5e2872	worker			previewed		gate			{"request_id":"previewed","source":{"topic":"taa16865ac53c.requests.worker","partition":0,"offset":5},"body":"{\\"request_id\\": \\"previewed\\", \\"tool_name\\": \\"previewed\\", \\"parameters\\": {\\"script\\": \\"echo previewed ran\\"}}","verdict":"ask","rule":"gate","reason":"The rule \\"gate\\" needs a person to approve this.","rule_set":"6d631272b0875356c71e55dbbf29a3f26d5a83d1f6a282471af7dd7520076b0c","needs":[{"rule":"gate","reason":"The rule \\"gate\\" needs a person to approve this.","count":1,"wait_ms":3600000,"web_only":false,"grant_ms":0,"grant_uses":0}],"digest":"189234a167da8e22f47128a0920e0f9c5eeb62acec2aec98405bf52159ba5288","action":{"agent":"worker","tool":"previewed","parameters":{"script":"echo previewed ran"},"run":{"kind":"code","language":"shell","source":"echo previewed ran"},"sandbox":{"isolation":"container","time_ms":30000,"memory":268435456,"processes":64,"disk":67108864,"output":65536,"mounts":[],"network":[]}}}	8bfe4a01729a8e389e17a932dc53dfbf	df44a61d510005db291b96107ef81226e0fc8618cd9961de53516ac3c4ae990a
20	16	2027-01-01 05:11:25.439+00	bd9b4bb0c040d0e0	request.checking	1a2cfa8f1ffb38861b5e2872	worker			previewed		gate			{"name":"preview","side_job":"1a2cfa8f1ffd53e194abbfe9","due_at":"2027-01-01T05:11:40.439Z"}	fdbf0bc567f063441d62108ec78f1012	c86afe604f096ebd97998080367e249bf4b1fcd72cbe7e79c11757ec795e1dda
21	17	2027-01-01 05:11:25.439+00	bd9b4bb0c040d0e0	side_job.created	1a2cfa8f1ffd53e194abbfe9	worker			echo		work			{"name":"preview","parent":"1a2cfa8f1ffb38861b5e2872","rule":"work","digest":"1572568a289bcd6188452dc9ac7519b0e42e0c3644c56e6ba48095d3d006e883","action":{"agent":"worker","tool":"echo","parameters":{"script":"echo would run"},"run":{"kind":"code","language":"shell","source":"echo would run"},"sandbox":{"isolation":"container","time_ms":30000,"memory":268435456,"processes":64,"disk":67108864,"output":65536,"mounts":[],"network":[]}}}	e1555218e4c6ebbe1664324dbc58cc36	3bfab883b0a5ada36906027ca1e85ca97f18b8ec89e6763d962c79d6b76003a1
22	18	2027-01-01 05:11:25.439+00	bd9b4bb0c040d0e0	job.queued	1a2cfa8f1ffd53e194abbfe9	worker			echo		work			{"pool":"default","attempt":1,"digest":"1572568a289bcd6188452dc9ac7519b0e42e0c3644c56e6ba48095d3d006e883","due_at":"2027-01-01T05:21:25.439Z"}	53f349ca1527f8b14b8e12f167759661	021b86526caa55c7e9898831cd7782a2e87ac92548cf56969ede8e9ce8ab4185
23	19	2027-01-01 05:11:25.46+00	bd9b4bb0c040d0e0	job.claimed	1a2cfa8f1ffd53e194abbfe9	worker	executor:executor1		echo		work			{"key":"ed25519:FTVUreq7Ne/6RgcDxjS1l7GiP+GVsx/lwygykBSA8xE=","attempt":1}	46e796249c9805ebb69db7ee5870807d	fc00315ec4a4b5837324412e575af284ba3ba07b732a5759279801b0bcaffe7d
25	20	2027-01-01 05:11:25.58+00	bd9b4bb0c040d0e0	request.pending	1a2cfa8f1ffb38861b5e2872	worker			previewed	pending	gate			{"request_id":"previewed","status":"pending","reason":"The rule \\"gate\\" needs a person to approve this.","retryable":false,"rule":"gate"}	729ece9190d955418b10bc4b019ff474	7e2d47a91d6facfe2eb48527fd62befe4489d25f55593ce76a6664b75bbe3620
26	21	2027-01-01 05:11:25.628+00	bd9b4bb0c040d0e0	request.received	1a2cfa8f2bc32d74bfe8e372	worker			far		work			{"request_id":"queued","source":{"topic":"taa16865ac53c.requests.worker","partition":0,"offset":6},"body":"{\\"request_id\\": \\"queued\\", \\"tool_name\\": \\"far\\", \\"parameters\\": {\\"script\\": \\"true\\"}}","verdict":"allow","rule":"work","reason":"The rule \\"work\\" allows this.","rule_set":"6d631272b0875356c71e55dbbf29a3f26d5a83d1f6a282471af7dd7520076b0c","digest":"6c8ad37372c42540fb6cd4f355240d8f420389c410636d0234eeca7e9dc029ee","action":{"agent":"worker","tool":"far","parameters":{"script":"true"},"run":{"kind":"code","language":"shell","source":"true"},"sandbox":{"isolation":"container","time_ms":30000,"memory":268435456,"processes":64,"disk":67108864,"output":65536,"mounts":[],"network":[]}}}	7130a312f371fb4733e7fac76f90bc8a	a2b1f104607c38b18d19db2e555db780d4460c476ec83af076511d99028bbb06
27	22	2027-01-01 05:11:25.628+00	bd9b4bb0c040d0e0	job.queued	1a2cfa8f2bc32d74bfe8e372	worker			far		work			{"pool":"far","attempt":1,"digest":"6c8ad37372c42540fb6cd4f355240d8f420389c410636d0234eeca7e9dc029ee","due_at":"2027-01-01T05:21:25.628Z"}	e767e81c84cde921c25e2c374c0d81b0	313935632f47bd2e38558879f4c676dca408ea1dfe515082d3f02d80c805b62a
24	2	2027-01-01 05:11:25.482+00	95fe69ac6320b91b	request.finished	1a2cfa8f1ffd53e194abbfe9	worker	executor:executor1		echo		work		{"request_id":"side-1a2cfa8f1ffd53e194abbfe9","status":"succeeded","reason":"[masked]","retryable":false,"rule":"work","output":{"exit_code":0,"stdout":"[masked]","stderr":"[masked]","layers":["namespaces","seccomp","landlock","cgroups"]}}	{"request_id":"side-1a2cfa8f1ffd53e194abbfe9","status":"succeeded","reason":"The job succeeded.","retryable":false,"rule":"work","output":{"exit_code":0,"stdout":"would run\\n","stderr":"","layers":["namespaces","seccomp","landlock","cgroups"]}}	26ef68cac276584a1ceb4c790a57619f	bfebd42b628839d355cb668f28974150cc6f60ae1e7f3bc37827b900fa455db4
\.
COPY public.audit_prunes (through, record) FROM stdin;
\.
COPY public.audit_sums (book, pages, events, kind, agent, actor, tool, status, rule, approvers) FROM stdin;
\.
COPY public.audit_topic (sent) FROM stdin;
27
\.
COPY public.audit_witnessed (chain) FROM stdin;
4ccbee71df3537c6
e50e2b2afcd90d4a
c180f2519165bcb6
\.
COPY public.executors (public_key, name, pools, levels, levels_at, revoked, enrolled_at) FROM stdin;
ed25519:FTVUreq7Ne/6RgcDxjS1l7GiP+GVsx/lwygykBSA8xE=	executor1	{default}	{container}	1798780283977	f	2027-01-01 05:11:23.903234+00
\.
COPY public.frozen_agents (name, frozen_at) FROM stdin;
\.
COPY public.grants (id, request, digest, agent, account, uses, used, created_at, expires_at) FROM stdin;
\.
COPY public.mcp_calls (call, agent, request_id, holder, joined_at, busy_until) FROM stdin;
\.
COPY public.memory_marks (id, agent, session_id, name, at) FROM stdin;
\.
COPY public.memory_milestones (id, key, succeeded, at) FROM stdin;
\.
COPY public.memory_shares (request, agent, key, amount, window_ms, expires_at) FROM stdin;
\.
COPY public.memory_totals (key, amount) FROM stdin;
\.
COPY public.migrations (version, name, applied_at) FROM stdin;
1	001_core.sql	2027-01-01 05:11:23.372057+00
2	002_signins.sql	2027-01-01 05:11:23.372057+00
3	003_mcp_calls.sql	2027-01-01 05:11:23.372057+00
4	004_rule_sets.sql	2027-01-01 05:11:23.372057+00
5	005_memory.sql	2027-01-01 05:11:23.372057+00
6	006_proof.sql	2027-01-01 05:11:23.372057+00
7	007_audit_queries.sql	2027-01-01 05:11:23.372057+00
\.
COPY public.notice_sinks (name, seen_at, not_before, failures) FROM stdin;
\.
COPY public.notices (id, sink, kind, key, audience, lane, payload, refusals, not_before) FROM stdin;
\.
COPY public.outbox (id, topic, key, signature, payload, not_before) FROM stdin;
\.
COPY public.parcels (id, made_at, letters) FROM stdin;
\.
COPY public.requests (id, seq, agent, request_id, session_id, tool_name, fingerprint, body, action, digest, sensitive, status, rule, needs, prompt, replaced_by, parent, side, findings, preview, tied, has_shares, marks, milestones, origin, pruned, decided_by, result, pool, idempotent, attempt, claim_key, claim_nonce, stop_reason, created_at, changed_at, due_at) FROM stdin;
1a2cfa8f02ba34dfd79eeb25	1	worker	allowed		note	ebe1320674aea1c273e03dea8afe1f5ff852a34ba9c6171d02d3a39af28d15f1	{"request_id": "allowed", "tool_name": "note", "parameters": {"text": "x", "pin": "pin-4711-secret"}}	{"agent":"worker","tool":"note","parameters":{"text":"x","pin":"pin-4711-secret"}}	a7f85565a3e9a4131acb6a51d4e8902fabd19927e950ff811db8cc2ac41347c3	["pin-4711-secret","pin-4711-secret"]	allowed	work								f	f				0		{"request_id":"allowed","status":"allowed","reason":"The rule \\"work\\" allows this.","retryable":false,"rule":"work","parameters":{"text":"x","pin":"pin-4711-secret"}}		f	0				2027-01-01 05:11:24.971+00	2027-01-01 05:11:24.971+00	2027-01-01 05:11:24.971+00
1a2cfa8f06b131275a688358	2	worker	invalid		nothing	89a28e5aaf948529430f4db4b484277dd27a02d1b3a7d78bdec917c911f71fa5	{"request_id": "invalid", "tool_name": "nothing", "parameters": {}}				invalid									f	f				0		{"request_id":"invalid","status":"invalid","reason":"This agent has no tool \\"nothing\\"; its tools are: echo, far, gated, note, previewed.","retryable":false}		f	0				2027-01-01 05:11:25.035+00	2027-01-01 05:11:25.035+00	2027-01-01 05:11:25.035+00
1a2cfa8f0ac7e4bb52f0e6a7	3	worker	succeeded		echo	598dc643973b2196a947912a2f32b91d4a715b4b61a5ce071615d88f5bfda7b9	{"request_id": "succeeded", "tool_name": "echo", "parameters": {"script": "echo done"}}	{"agent":"worker","tool":"echo","parameters":{"script":"echo done"},"run":{"kind":"code","language":"shell","source":"echo done"},"sandbox":{"isolation":"container","time_ms":30000,"memory":268435456,"processes":64,"disk":67108864,"output":65536,"mounts":[],"network":[]}}	143ef0594bf6734ee494c84c8fa319dba28d20f7cdc23f97dfac7a43004ddb93		succeeded	work								f	f				0		{"request_id":"succeeded","status":"succeeded","reason":"The job succeeded.","retryable":false,"rule":"work","output":{"exit_code":0,"stdout":"done\\n","stderr":"","layers":["namespaces","seccomp","landlock","cgroups"]}}	default	f	1	ed25519:FTVUreq7Ne/6RgcDxjS1l7GiP+GVsx/lwygykBSA8xE=	30d4ccb99133da3d1dc59b13a2325d2c56bdf1f5d5f084d1347d2bff2e62613f		2027-01-01 05:11:25.1+00	2027-01-01 05:11:25.126121+00	2027-01-01 05:11:55.114+00
1a2cfa8f1005317398cc3f90	4	worker	approved		gated	988e8115148ae2e99dff8d18ac1fb5b35d46e2ae2c625e2fbbfaadd94715dd16	{"request_id": "approved", "tool_name": "gated", "parameters": {"script": "echo approved"}}	{"agent":"worker","tool":"gated","parameters":{"script":"echo approved"},"run":{"kind":"code","language":"shell","source":"echo approved"},"sandbox":{"isolation":"container","time_ms":30000,"memory":268435456,"processes":64,"disk":67108864,"output":65536,"mounts":[],"network":[]}}	e9887c52734dda2fe80b48d43092b88e585a33e09db1887decb666633f579bf1		succeeded	gate	[{"rule":"gate","reason":"The rule \\"gate\\" needs a person to approve this.","count":1,"wait_ms":3600000,"web_only":false,"grant_ms":0,"grant_uses":0}]	1a2cfa8f1005317398cc3f90						f	f				0	first	{"request_id":"approved","status":"succeeded","reason":"The job succeeded.","retryable":false,"rule":"gate","decided_by":["first"],"output":{"exit_code":0,"stdout":"approved\\n","stderr":"","layers":["namespaces","seccomp","landlock","cgroups"]}}	default	f	1	ed25519:FTVUreq7Ne/6RgcDxjS1l7GiP+GVsx/lwygykBSA8xE=	2dbedc2bbce91935c3920bf7983b6e52b283ca6a02294ffcebb4d8f6711f063d		2027-01-01 05:11:25.184+00	2027-01-01 05:11:25.31514+00	2027-01-01 05:11:55.298+00
1a2cfa8f1b53d99aa5f9695d	5	worker	pending		gated	6730a22cf5285d6d4ebdba308def03cf64c9f033fe03a5a2f8fa946879664919	{"request_id": "pending", "tool_name": "gated", "parameters": {"script": "echo pending ran"}}	{"agent":"worker","tool":"gated","parameters":{"script":"echo pending ran"},"run":{"kind":"code","language":"shell","source":"echo pending ran"},"sandbox":{"isolation":"container","time_ms":30000,"memory":268435456,"processes":64,"disk":67108864,"output":65536,"mounts":[],"network":[]}}	31d8be0dc54bc764733c66b8e50037599f4ef84d4d383cb09473a0c446c99122		pending	gate	[{"rule":"gate","reason":"The rule \\"gate\\" needs a person to approve this.","count":1,"wait_ms":3600000,"web_only":false,"grant_ms":0,"grant_uses":0}]	1a2cfa8f1b53d99aa5f9695d						f	f				0		{"request_id":"pending","status":"pending","reason":"The rule \\"gate\\" needs a person to approve this.","retryable":false,"rule":"gate"}		f	0				2027-01-01 05:11:25.365+00	2027-01-01 05:11:25.365+00	2027-01-01 06:11:25.365+00
1a2cfa8f1ffb38861b5e2872	6	worker	previewed		previewed	ddaa64d947f4515a055bb22545fdeaea1aa7e91f24c921260b95a809c85e94d3	{"request_id": "previewed", "tool_name": "previewed", "parameters": {"script": "echo previewed ran"}}	{"agent":"worker","tool":"previewed","parameters":{"script":"echo previewed ran"},"run":{"kind":"code","language":"shell","source":"echo previewed ran"},"sandbox":{"isolation":"container","time_ms":30000,"memory":268435456,"processes":64,"disk":67108864,"output":65536,"mounts":[],"network":[]}}	189234a167da8e22f47128a0920e0f9c5eeb62acec2aec98405bf52159ba5288		pending	gate	[{"rule":"gate","reason":"The rule \\"gate\\" needs a person to approve this.","count":1,"wait_ms":3600000,"web_only":false,"grant_ms":0,"grant_uses":0}]	1a2cfa8f1ffb38861b5e2872			1a2cfa8f1ffd53e194abbfe9		1a2cfa8f1ffd53e194abbfe9	f	f				0		{"request_id":"previewed","status":"pending","reason":"The rule \\"gate\\" needs a person to approve this.","retryable":false,"rule":"gate"}		f	0				2027-01-01 05:11:25.439+00	2027-01-01 05:11:25.580671+00	2027-01-01 06:11:25.58+00
1a2cfa8f2bc32d74bfe8e372	8	worker	queued		far	14b88d7338a1ffb8c8a8958b8341a8bb70ee092f83938cb4cbf253880f4173ef	{"request_id": "queued", "tool_name": "far", "parameters": {"script": "true"}}	{"agent":"worker","tool":"far","parameters":{"script":"true"},"run":{"kind":"code","language":"shell","source":"true"},"sandbox":{"isolation":"container","time_ms":30000,"memory":268435456,"processes":64,"disk":67108864,"output":65536,"mounts":[],"network":[]}}	6c8ad37372c42540fb6cd4f355240d8f420389c410636d0234eeca7e9dc029ee		queued	work								f	f				0			far	f	1				2027-01-01 05:11:25.628+00	2027-01-01 05:11:25.628+00	2027-01-01 05:21:25.628+00
1a2cfa8f1ffd53e194abbfe9	7	worker	side-1a2cfa8f1ffd53e194abbfe9		echo			{"agent":"worker","tool":"echo","parameters":{"script":"echo would run"},"run":{"kind":"code","language":"shell","source":"echo would run"},"sandbox":{"isolation":"container","time_ms":30000,"memory":268435456,"processes":64,"disk":67108864,"output":65536,"mounts":[],"network":[]}}	1572568a289bcd6188452dc9ac7519b0e42e0c3644c56e6ba48095d3d006e883		succeeded	work				1a2cfa8f1ffb38861b5e2872				f	f				0		{"request_id":"side-1a2cfa8f1ffd53e194abbfe9","status":"succeeded","reason":"The job succeeded.","retryable":false,"rule":"work","output":{"exit_code":0,"stdout":"would run\\n","stderr":"","layers":["namespaces","seccomp","landlock","cgroups"]}}	default	f	1	ed25519:FTVUreq7Ne/6RgcDxjS1l7GiP+GVsx/lwygykBSA8xE=	21d6dafba29de041910ed167bcf0fef9f338ff151f222f5b144c5256ba2199a5		2027-01-01 05:11:25.439+00	2027-01-01 05:11:25.482725+00	2027-01-01 05:11:55.46+00
\.
COPY public.rule_files (rule_set, place, name, content) FROM stdin;
6d631272b0875356c71e55dbbf29a3f26d5a83d1f6a282471af7dd7520076b0c	0	/etc/warden/rules.yaml	\\x76657273696f6e3a20310a6167656e74733a0a2020776f726b65723a207b617574683a20746f7069632c20746f6f6c733a205b6e6f74652c206563686f2c2067617465642c207072657669657765642c206661725d7d0a746f6f6c733a0a20206e6f74653a0a20202020706172616d65746572733a207b746578743a207b747970653a20737472696e677d2c2070696e3a207b747970653a20737472696e672c2073656e7369746976653a20747275652c206f7074696f6e616c3a20747275657d7d0a20206563686f3a0a20202020706172616d65746572733a207b7363726970743a207b747970653a20737472696e677d7d0a2020202072756e3a207b6b696e643a20636f64652c206c616e67756167653a207368656c6c2c20736f757263653a2027247b7363726970747d277d0a202067617465643a0a20202020706172616d65746572733a207b7363726970743a207b747970653a20737472696e677d7d0a2020202072756e3a207b6b696e643a20636f64652c206c616e67756167653a207368656c6c2c20736f757263653a2027247b7363726970747d277d0a20207072657669657765643a0a20202020706172616d65746572733a207b7363726970743a207b747970653a20737472696e677d7d0a2020202072756e3a207b6b696e643a20636f64652c206c616e67756167653a207368656c6c2c20736f757263653a2027247b7363726970747d277d0a20202020707265766965773a207b746f6f6c3a206563686f2c20706172616d65746572733a207b7363726970743a206563686f20776f756c642072756e7d7d0a20206661723a0a20202020706172616d65746572733a207b7363726970743a207b747970653a20737472696e677d7d0a2020202072756e3a207b6b696e643a20636f64652c206c616e67756167653a207368656c6c2c20736f757263653a2027247b7363726970747d277d0a20202020706f6f6c3a206661720a72756c65733a0a20202d207b69643a20776f726b2c20746f6f6c3a205b6e6f74652c206563686f2c206661725d2c207468656e3a20616c6c6f777d0a20202d207b69643a20676174652c20746f6f6c3a205b67617465642c207072657669657765645d2c207468656e3a2061736b7d0a
\.
COPY public.rule_sets (digest, first_loaded_at, last_loaded_at) FROM stdin;
6d631272b0875356c71e55dbbf29a3f26d5a83d1f6a282471af7dd7520076b0c	2027-01-01 05:11:23.799905+00	2027-01-01 05:11:23.799905+00
\.
COPY public.signin_attempts (name_digest, count, ends_at) FROM stdin;
\.
COPY public.slack_posts (key, route, lane, channel, ts, posted_at) FROM stdin;
\.
COPY public.tokens (digest, kind, subject, session_id, created_at, expires_at) FROM stdin;
b3e26632ec80c87ec54ab9075e9e6d31a5c4727396b724982fe6c676782e8c54	api	first		2027-01-01 05:11:24.025286+00	infinity
\.
COPY public.verdict_sums (slot, allowed, asked, denied, invalid) FROM stdin;
\.
COPY public.workspaces (agent, session_id, folder, expires_at) FROM stdin;
\.
SELECT pg_catalog.setval('public.agent_messages_id_seq', 1, false);
SELECT pg_catalog.setval('public.audit_chains_number_seq', 5, true);
SELECT pg_catalog.setval('public.audit_events_id_seq', 27, true);
SELECT pg_catalog.setval('public.memory_marks_id_seq', 1, false);
SELECT pg_catalog.setval('public.memory_milestones_id_seq', 1, false);
SELECT pg_catalog.setval('public.notices_id_seq', 1, false);
SELECT pg_catalog.setval('public.outbox_id_seq', 4, true);
SELECT pg_catalog.setval('public.requests_seq_seq', 8, true);
ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.agent_messages
    ADD CONSTRAINT agent_messages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_pkey PRIMARY KEY (prompt, account);
ALTER TABLE ONLY public.audit_books
    ADD CONSTRAINT audit_books_pkey PRIMARY KEY (book);
ALTER TABLE ONLY public.audit_chains
    ADD CONSTRAINT audit_chains_number_key UNIQUE (number);
ALTER TABLE ONLY public.audit_chains
    ADD CONSTRAINT audit_chains_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.audit_events
    ADD CONSTRAINT audit_events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.audit_prunes
    ADD CONSTRAINT audit_prunes_pkey PRIMARY KEY (through);
ALTER TABLE ONLY public.audit_witnessed
    ADD CONSTRAINT audit_witnessed_pkey PRIMARY KEY (chain);
ALTER TABLE ONLY public.executors
    ADD CONSTRAINT executors_pkey PRIMARY KEY (public_key);
ALTER TABLE ONLY public.frozen_agents
    ADD CONSTRAINT frozen_agents_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.mcp_calls
    ADD CONSTRAINT mcp_calls_agent_request_id_key UNIQUE (agent, request_id);
ALTER TABLE ONLY public.mcp_calls
    ADD CONSTRAINT mcp_calls_pkey PRIMARY KEY (call);
ALTER TABLE ONLY public.memory_marks
    ADD CONSTRAINT memory_marks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.memory_milestones
    ADD CONSTRAINT memory_milestones_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.memory_totals
    ADD CONSTRAINT memory_totals_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.notice_sinks
    ADD CONSTRAINT notice_sinks_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.parcels
    ADD CONSTRAINT parcels_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.requests
    ADD CONSTRAINT requests_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rule_files
    ADD CONSTRAINT rule_files_pkey PRIMARY KEY (rule_set, place);
ALTER TABLE ONLY public.rule_sets
    ADD CONSTRAINT rule_sets_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.signin_attempts
    ADD CONSTRAINT signin_attempts_pkey PRIMARY KEY (name_digest);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.verdict_sums
    ADD CONSTRAINT verdict_sums_pkey PRIMARY KEY (slot);
ALTER TABLE ONLY public.workspaces
    ADD CONSTRAINT workspaces_pkey PRIMARY KEY (agent, session_id);
CREATE UNIQUE INDEX accounts_by_slack ON public.accounts USING btree (slack) WHERE (slack <> ''::text);
CREATE UNIQUE INDEX accounts_one_spelling ON public.accounts USING btree (lower(name));
CREATE INDEX agent_messages_for ON public.agent_messages USING btree (recipient, id);
CREATE INDEX audit_events_request ON public.audit_events USING btree (request);
CREATE INDEX audit_sums_of ON public.audit_sums USING btree (book);
CREATE INDEX grants_by_digest ON public.grants USING btree (digest);
CREATE INDEX mcp_calls_by_holder ON public.mcp_calls USING btree (holder);
CREATE INDEX memory_marks_of ON public.memory_marks USING btree (agent, session_id, name);
CREATE INDEX memory_milestones_of ON public.memory_milestones USING btree (key);
CREATE INDEX memory_shares_held ON public.memory_shares USING btree (request) WHERE (expires_at IS NULL);
CREATE INDEX memory_shares_spent ON public.memory_shares USING btree (agent, expires_at) WHERE (expires_at IS NOT NULL);
CREATE INDEX notices_lane ON public.notices USING btree (sink, lane, id);
CREATE INDEX notices_order ON public.notices USING btree (sink, not_before, id);
CREATE INDEX outbox_order ON public.outbox USING btree (topic, key, id);
CREATE INDEX parcels_age ON public.parcels USING btree (made_at);
CREATE INDEX requests_asked ON public.requests USING btree (digest) WHERE ((prompt <> ''::text) AND (replaced_by = ''::text));
CREATE UNIQUE INDEX requests_by_name ON public.requests USING btree (agent, request_id) WHERE (parent = ''::text);
CREATE INDEX requests_by_prompt ON public.requests USING btree (prompt) WHERE ((prompt <> ''::text) AND (replaced_by = ''::text));
CREATE INDEX requests_by_time ON public.requests USING brin (created_at) WITH (autosummarize='true');
CREATE INDEX requests_checking ON public.requests USING btree (due_at) WHERE (status = 'checking'::text);
CREATE INDEX requests_due ON public.requests USING btree (due_at) WHERE (status = ANY (ARRAY['checking'::text, 'pending'::text, 'queued'::text, 'running'::text]));
CREATE INDEX requests_of_session ON public.requests USING btree (agent, session_id, created_at) WHERE (session_id <> ''::text);
CREATE UNIQUE INDEX requests_one_prompt ON public.requests USING btree (digest) WHERE (status = 'pending'::text);
CREATE INDEX requests_prompts_by_time ON public.requests USING btree (created_at) WHERE ((prompt <> ''::text) AND (replaced_by = ''::text));
CREATE INDEX requests_untrusted ON public.requests USING btree (agent, created_at) WHERE ((marks <> ''::text) AND ('untrusted'::text = ANY (string_to_array(marks, ','::text))));
CREATE INDEX requests_waiting ON public.requests USING btree (seq) WHERE (status = 'pending'::text);
CREATE INDEX requests_waiting_for ON public.requests USING btree (agent, tool_name, seq) WHERE (status = 'pending'::text);
CREATE INDEX signin_attempts_end ON public.signin_attempts USING btree (ends_at);
CREATE INDEX slack_posts_key ON public.slack_posts USING btree (key);
CREATE INDEX slack_posts_time ON public.slack_posts USING btree (posted_at);
CREATE INDEX tokens_subject ON public.tokens USING btree (kind, subject);
CREATE TRIGGER append_only BEFORE DELETE OR TRUNCATE ON public.audit_chains FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.audit_events FOR EACH STATEMENT WHEN ((current_setting('warden.pruning'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.audit_prunes FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER own_head_only BEFORE UPDATE ON public.audit_chains FOR EACH ROW WHEN (((old.backend <> pg_backend_pid()) OR (new.length <= old.length))) EXECUTE FUNCTION public.refuse_change();
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_account_fkey FOREIGN KEY (account) REFERENCES public.accounts(name);
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_prompt_fkey FOREIGN KEY (prompt) REFERENCES public.requests(id);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_account_fkey FOREIGN KEY (account) REFERENCES public.accounts(name);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_request_fkey FOREIGN KEY (request) REFERENCES public.requests(id);
ALTER TABLE ONLY public.rule_files
    ADD CONSTRAINT rule_files_rule_set_fkey FOREIGN KEY (rule_set) REFERENCES public.rule_sets(digest);
