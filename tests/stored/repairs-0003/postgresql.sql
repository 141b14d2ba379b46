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
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.attempts (
    job_id bigint NOT NULL,
    number integer NOT NULL,
    worker_id bigint NOT NULL,
    host text NOT NULL,
    outcome text,
    error text,
    started_at double precision NOT NULL,
    finished_at double precision
);
CREATE TABLE public.batches (
    id bigint NOT NULL,
    submitted_by text,
    idempotency_key text,
    request_digest text,
    created_at double precision NOT NULL
);
CREATE SEQUENCE public.batches_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.batches_id_seq OWNED BY public.batches.id;
CREATE TABLE public.blobs (
    id bigint NOT NULL,
    digest text,
    bytes bigint NOT NULL,
    state text NOT NULL,
    touched_at double precision NOT NULL,
    CONSTRAINT blobs_state_is_known CHECK ((state = ANY (ARRAY['writing'::text, 'complete'::text, 'damaged'::text, 'deleting'::text]))),
    CONSTRAINT blobs_whole_has_digest CHECK (((digest IS NOT NULL) = (state = ANY (ARRAY['complete'::text, 'damaged'::text]))))
);
CREATE SEQUENCE public.blobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.blobs_id_seq OWNED BY public.blobs.id;
CREATE TABLE public.builds (
    recipe_id bigint NOT NULL,
    toolchain text NOT NULL,
    platform text NOT NULL,
    gpu_arch text NOT NULL,
    build_key text NOT NULL
);
CREATE TABLE public.chunks (
    blob_id bigint NOT NULL,
    number integer NOT NULL,
    checksum bytea NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.diagnostics (
    job_id bigint NOT NULL,
    number integer NOT NULL,
    severity text NOT NULL,
    code text NOT NULL,
    op text,
    node text,
    message text NOT NULL,
    hint text NOT NULL
);
CREATE TABLE public.engines (
    id bigint NOT NULL,
    build_key text NOT NULL,
    is_current boolean NOT NULL,
    digest text NOT NULL,
    bytes bigint NOT NULL,
    toolchain text NOT NULL,
    platform text NOT NULL,
    gpu_arch text NOT NULL,
    importer text NOT NULL,
    importer_version integer,
    inputs json NOT NULL,
    outputs json NOT NULL,
    warnings json NOT NULL,
    verified text NOT NULL,
    verify_key text,
    verification json NOT NULL,
    build_seconds double precision NOT NULL,
    peak_memory bigint NOT NULL,
    built_by bigint NOT NULL,
    created_at double precision NOT NULL,
    CONSTRAINT engines_verified_is_known CHECK ((verified = ANY (ARRAY['gpu'::text, 'cpu'::text, 'no'::text])))
);
CREATE SEQUENCE public.engines_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.engines_id_seq OWNED BY public.engines.id;
CREATE TABLE public.events (
    id bigint NOT NULL,
    action text NOT NULL,
    actor text NOT NULL,
    rollout_id bigint,
    name text,
    revision integer,
    at double precision NOT NULL
);
CREATE SEQUENCE public.events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.events_id_seq OWNED BY public.events.id;
CREATE TABLE public.jobs (
    id bigint NOT NULL,
    batch_id bigint NOT NULL,
    rollout_id bigint,
    name text NOT NULL,
    recipe_id bigint,
    options json NOT NULL,
    wanted_toolchain text,
    wanted_arch text,
    wanted_platform text,
    verify_key text,
    force boolean NOT NULL,
    serves boolean NOT NULL,
    staged boolean NOT NULL,
    priority integer NOT NULL,
    toolchain text,
    platform text,
    gpu_arch text,
    queue text,
    build_key text,
    lane integer NOT NULL,
    turn bigint NOT NULL,
    withheld boolean NOT NULL,
    not_before double precision NOT NULL,
    published_at double precision,
    state text NOT NULL,
    attempt integer NOT NULL,
    excused integer NOT NULL,
    crashes integer NOT NULL,
    losses integer NOT NULL,
    worker_id bigint,
    lease_until double precision,
    phase text,
    engine_id bigint,
    cached boolean NOT NULL,
    failure text,
    error text,
    unchecked integer NOT NULL,
    created_at double precision NOT NULL,
    started_at double precision,
    finished_at double precision,
    CONSTRAINT jobs_built_has_key CHECK (((state <> ALL (ARRAY['running'::text, 'succeeded'::text])) OR (build_key IS NOT NULL))),
    CONSTRAINT jobs_finished_has_time CHECK (((state = ANY (ARRAY['queued'::text, 'running'::text])) = (finished_at IS NULL))),
    CONSTRAINT jobs_have_recipe CHECK (((recipe_id IS NOT NULL) OR (state = 'failed'::text))),
    CONSTRAINT jobs_key_has_queue CHECK (((queue IS NULL) = (build_key IS NULL))),
    CONSTRAINT jobs_priority_in_range CHECK (((priority >= 0) AND (priority <= 9))),
    CONSTRAINT jobs_running_has_lease CHECK (((state = 'running'::text) = (lease_until IS NOT NULL))),
    CONSTRAINT jobs_state_is_known CHECK ((state = ANY (ARRAY['queued'::text, 'running'::text, 'succeeded'::text, 'unsupported'::text, 'failed'::text, 'cancelled'::text]))),
    CONSTRAINT jobs_success_has_engine CHECK (((state = 'succeeded'::text) = (engine_id IS NOT NULL)))
);
CREATE SEQUENCE public.jobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.jobs_id_seq OWNED BY public.jobs.id;
CREATE TABLE public.logs (
    id bigint NOT NULL,
    job_id bigint NOT NULL,
    attempt integer NOT NULL,
    text text NOT NULL
);
CREATE SEQUENCE public.logs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.logs_id_seq OWNED BY public.logs.id;
CREATE TABLE public.model_files (
    model_digest text NOT NULL,
    path text NOT NULL,
    blob_digest text NOT NULL
);
CREATE TABLE public.models (
    digest text NOT NULL,
    main_file text NOT NULL,
    bytes bigint NOT NULL,
    operators json,
    created_at double precision NOT NULL
);
CREATE TABLE public.names (
    name text NOT NULL,
    latest_revision integer NOT NULL,
    served_revision integer,
    previous_revision integer,
    chosen_at double precision NOT NULL,
    retired_at double precision,
    CONSTRAINT names_previous_differs CHECK ((previous_revision <> served_revision)),
    CONSTRAINT names_serve_a_revision CHECK (((served_revision >= 1) AND (served_revision <= latest_revision)))
);
CREATE TABLE public.offers (
    worker_id bigint NOT NULL,
    queue text NOT NULL,
    gpu_arch text NOT NULL,
    plugins json NOT NULL,
    slots integer NOT NULL
);
CREATE TABLE public.platforms (
    name text NOT NULL,
    current_toolchain text NOT NULL
);
CREATE TABLE public.recipe_files (
    recipe_id bigint NOT NULL,
    blob_digest text NOT NULL
);
CREATE TABLE public.recipes (
    id bigint NOT NULL,
    name text NOT NULL,
    revision integer NOT NULL,
    model_digest text NOT NULL,
    options json NOT NULL,
    digest text NOT NULL,
    held boolean NOT NULL,
    only_toolchain text,
    stands_in_for integer,
    created_at double precision NOT NULL,
    CONSTRAINT recipes_stand_in_on_a_toolchain CHECK (((only_toolchain IS NULL) = (stands_in_for IS NULL)))
);
CREATE SEQUENCE public.recipes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.recipes_id_seq OWNED BY public.recipes.id;
CREATE TABLE public.rollout_items (
    id bigint NOT NULL,
    rollout_id bigint NOT NULL,
    recipe_id bigint NOT NULL,
    gpu_arch text NOT NULL,
    job_id bigint NOT NULL,
    old_state text NOT NULL,
    old_engine_id bigint,
    CONSTRAINT rollout_items_built_has_engine CHECK (((old_state = 'built'::text) = (old_engine_id IS NOT NULL))),
    CONSTRAINT rollout_items_old_state_is_known CHECK ((old_state = ANY (ARRAY['built'::text, 'failed'::text, 'building'::text, 'none'::text])))
);
CREATE SEQUENCE public.rollout_items_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.rollout_items_id_seq OWNED BY public.rollout_items.id;
CREATE TABLE public.rollouts (
    id bigint NOT NULL,
    platform text NOT NULL,
    from_toolchain text NOT NULL,
    to_toolchain text NOT NULL,
    batch_id bigint NOT NULL,
    patterns json NOT NULL,
    canaries json NOT NULL,
    max_slowdown double precision NOT NULL,
    state text NOT NULL,
    created_at double precision NOT NULL,
    closed_at double precision,
    CONSTRAINT rollouts_closed_has_time CHECK (((state = ANY (ARRAY['canary'::text, 'paused'::text, 'building'::text])) = (closed_at IS NULL))),
    CONSTRAINT rollouts_state_is_known CHECK ((state = ANY (ARRAY['canary'::text, 'paused'::text, 'building'::text, 'promoted'::text, 'rolled-back'::text, 'aborted'::text])))
);
CREATE SEQUENCE public.rollouts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.rollouts_id_seq OWNED BY public.rollouts.id;
CREATE TABLE public.sessions (
    digest text NOT NULL,
    token_id bigint NOT NULL,
    expires_at double precision NOT NULL
);
CREATE TABLE public.timing_caches (
    key text NOT NULL,
    digest text NOT NULL,
    created_at double precision NOT NULL
);
CREATE TABLE public.tokens (
    id bigint NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    digest text NOT NULL,
    created_by text NOT NULL,
    created_at double precision NOT NULL,
    last_used_at double precision,
    revoked_at double precision,
    CONSTRAINT tokens_role_is_known CHECK ((role = ANY (ARRAY['read'::text, 'submit'::text, 'admin'::text])))
);
CREATE SEQUENCE public.tokens_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.tokens_id_seq OWNED BY public.tokens.id;
CREATE TABLE public.toolchains (
    platform text NOT NULL,
    name text NOT NULL,
    first_seen_at double precision NOT NULL
);
CREATE TABLE public.trtfarm_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.workers (
    id bigint NOT NULL,
    host text NOT NULL,
    pid integer NOT NULL,
    release text NOT NULL,
    toolchain text NOT NULL,
    platform text NOT NULL,
    importer_version integer NOT NULL,
    gpu_archs json NOT NULL,
    plugins json NOT NULL,
    gpus json NOT NULL,
    slots integer NOT NULL,
    batch_id bigint,
    state text NOT NULL,
    started_at double precision NOT NULL,
    heartbeat_at double precision NOT NULL,
    expires_at double precision NOT NULL,
    CONSTRAINT workers_state_is_known CHECK ((state = ANY (ARRAY['active'::text, 'draining'::text, 'stopped'::text])))
);
CREATE SEQUENCE public.workers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.workers_id_seq OWNED BY public.workers.id;
ALTER TABLE ONLY public.batches ALTER COLUMN id SET DEFAULT nextval('public.batches_id_seq'::regclass);
ALTER TABLE ONLY public.blobs ALTER COLUMN id SET DEFAULT nextval('public.blobs_id_seq'::regclass);
ALTER TABLE ONLY public.engines ALTER COLUMN id SET DEFAULT nextval('public.engines_id_seq'::regclass);
ALTER TABLE ONLY public.events ALTER COLUMN id SET DEFAULT nextval('public.events_id_seq'::regclass);
ALTER TABLE ONLY public.jobs ALTER COLUMN id SET DEFAULT nextval('public.jobs_id_seq'::regclass);
ALTER TABLE ONLY public.logs ALTER COLUMN id SET DEFAULT nextval('public.logs_id_seq'::regclass);
ALTER TABLE ONLY public.recipes ALTER COLUMN id SET DEFAULT nextval('public.recipes_id_seq'::regclass);
ALTER TABLE ONLY public.rollout_items ALTER COLUMN id SET DEFAULT nextval('public.rollout_items_id_seq'::regclass);
ALTER TABLE ONLY public.rollouts ALTER COLUMN id SET DEFAULT nextval('public.rollouts_id_seq'::regclass);
ALTER TABLE ONLY public.tokens ALTER COLUMN id SET DEFAULT nextval('public.tokens_id_seq'::regclass);
ALTER TABLE ONLY public.workers ALTER COLUMN id SET DEFAULT nextval('public.workers_id_seq'::regclass);
INSERT INTO public.attempts VALUES (1, 1, 1, 'h', 'succeeded', NULL, 1798321295.853545, 1798321295.864622);
INSERT INTO public.attempts VALUES (2, 1, 1, 'h', 'succeeded', NULL, 1798321295.900908, 1798321295.906857);
INSERT INTO public.attempts VALUES (3, 1, 1, 'h', 'succeeded', NULL, 1798321295.936568, 1798321295.942072);
INSERT INTO public.attempts VALUES (4, 1, 1, 'h', 'succeeded', NULL, 1798321295.970155, 1798321295.975205);
INSERT INTO public.attempts VALUES (7, 1, 1, 'h', 'model', 'It broke.', 1798321296.079062, 1798321296.083001);
INSERT INTO public.attempts VALUES (6, 1, 1, 'h', 'succeeded', NULL, 1798321296.090566, 1798321296.096935);
INSERT INTO public.attempts VALUES (5, 1, 1, 'h', 'succeeded', NULL, 1798321296.105443, 1798321296.111832);
INSERT INTO public.attempts VALUES (8, 1, 1, 'h', 'succeeded', NULL, 1798321296.179647, 1798321296.184052);
INSERT INTO public.attempts VALUES (9, 1, 1, 'h', 'succeeded', NULL, 1798321296.253863, 1798321296.258198);
INSERT INTO public.attempts VALUES (13, 1, 1, 'h', 'succeeded', NULL, 1798321296.354801, 1798321296.361268);
INSERT INTO public.attempts VALUES (16, 1, 1, 'h', 'succeeded', NULL, 1798321296.426093, 1798321296.43034);
INSERT INTO public.attempts VALUES (15, 1, 1, 'h', 'succeeded', NULL, 1798321296.435224, 1798321296.439494);
INSERT INTO public.attempts VALUES (14, 1, 1, 'h', 'succeeded', NULL, 1798321296.444432, 1798321296.448216);
INSERT INTO public.attempts VALUES (22, 1, 1, 'h', 'succeeded', NULL, 1798321296.597033, 1798321296.601033);
INSERT INTO public.batches VALUES (1, 'user@host', NULL, NULL, 1798321295.807055);
INSERT INTO public.batches VALUES (2, 'user@host', NULL, NULL, 1798321295.878861);
INSERT INTO public.batches VALUES (3, 'user@host', NULL, NULL, 1798321295.913991);
INSERT INTO public.batches VALUES (4, 'user@host', NULL, NULL, 1798321295.94873);
INSERT INTO public.batches VALUES (5, 'user@host', NULL, NULL, 1798321296.004774);
INSERT INTO public.batches VALUES (6, 'user@host', NULL, NULL, 1798321296.233091);
INSERT INTO public.batches VALUES (7, 'user@host', NULL, NULL, 1798321296.263854);
INSERT INTO public.batches VALUES (8, 'user@host', NULL, NULL, 1798321296.38427);
INSERT INTO public.batches VALUES (9, 'user@host', NULL, NULL, 1798321296.49075);
INSERT INTO public.batches VALUES (10, 'user@host', NULL, NULL, 1798321296.509632);
INSERT INTO public.blobs VALUES (1, 'blake3:d79b5f7ee0e69d019d7afccda95c102df18eacb03887726799301021ab5447c6', 5, 'complete', 1798321295.801502);
INSERT INTO public.blobs VALUES (2, 'blake3:5b153bda63ced8339cb24d675b1e081237d28a27563880c871476d6efd495599', 13, 'complete', 1798321295.855243);
INSERT INTO public.blobs VALUES (3, 'blake3:65ced1e8b5b5673328490f4f60ac30042de1e43371df59dfcd6ebefaf08f6256', 8, 'complete', 1798321295.876455);
INSERT INTO public.blobs VALUES (4, 'blake3:f2d79b455a2076a6e9b3f297542eed5bc60f398733cbb84dfe810339a0b6363d', 13, 'complete', 1798321295.902574);
INSERT INTO public.blobs VALUES (5, 'blake3:9c9dd75e70180f908f3b7c46156553ba0833a0dcda3de44766dbfa2a942b0991', 10, 'complete', 1798321295.911705);
INSERT INTO public.blobs VALUES (6, 'blake3:b9a17dafa5d44ea8ae3cd07f638a4e572465da823ba373f07d47f68031de6dbc', 13, 'complete', 1798321295.937901);
INSERT INTO public.blobs VALUES (7, 'blake3:cd85637651ec7a557bddd61c5ddd1df21ad8bbbaf6c3c098482b3ed1c1014964', 6, 'complete', 1798321295.946463);
INSERT INTO public.blobs VALUES (8, 'blake3:25944bfc6586d8535f282f6238fadbd54553027d352fd492e0bd61bdcd95dd83', 13, 'complete', 1798321295.971342);
INSERT INTO public.blobs VALUES (9, 'blake3:7e8123b6a5064d30406b6c39c821de4dc5e70761a5a966e11185b58a0baef58b', 13, 'complete', 1798321296.091797);
INSERT INTO public.blobs VALUES (10, 'blake3:6fd68c3dc2c1ce1c11fa6065a2f3f6719f4d5b1a445e9f2eebff468a292ca0cc', 13, 'complete', 1798321296.106466);
INSERT INTO public.blobs VALUES (11, 'blake3:aa0672c6c30f6d2e881204f8e5bacc0772c11c7e39f4b2c0b217d0fd8ac6ba4b', 6, 'complete', 1798321296.115409);
INSERT INTO public.blobs VALUES (12, 'blake3:ecc7ed586b9959f6d5402392c62013d50bd7423453ced296cdb18bc6d98a9e06', 13, 'complete', 1798321296.180685);
INSERT INTO public.blobs VALUES (13, 'blake3:45331435e5e2252e56748b82aeab317af471f1e5de483ee15f404da43fcd8413', 9, 'complete', 1798321296.230718);
INSERT INTO public.blobs VALUES (14, 'blake3:ea032730448b6f6e8afc1c52c9a0355069f2bc05c9b5263819b9640a2cc0f3fa', 13, 'complete', 1798321296.254849);
INSERT INTO public.blobs VALUES (15, 'blake3:5b7b57b68e738b21fc8a5355dcbbcdbaaf224942cb69ea94835db93414fe8213', 8, 'complete', 1798321296.303116);
INSERT INTO public.blobs VALUES (16, 'blake3:58b5bae7115813f7e2f60f12d031430d43f5b313729d0072780fe0ff19c449c7', 14, 'complete', 1798321296.355839);
INSERT INTO public.blobs VALUES (17, 'blake3:932dab6e1f77bc6631d3da6841f72f5f473a06c84a4159c0619653ccb1418d32', 14, 'complete', 1798321296.427087);
INSERT INTO public.blobs VALUES (18, 'blake3:f3e5f2035ddc7926845cdc84c5f857849033d0b5b704c55aa129fc45bfe09b78', 14, 'complete', 1798321296.436214);
INSERT INTO public.blobs VALUES (19, 'blake3:2b4c16afe4c35bfd60831b9d8d62956858d840db09f2d94c1a4e6577a43c398b', 14, 'complete', 1798321296.445341);
INSERT INTO public.blobs VALUES (20, 'blake3:42f1d0a285aebbec81c29b9e334aaa322f6f24ac7d5f14c3b89aa50a9bc7b2d1', 5, 'complete', 1798321296.488597);
INSERT INTO public.blobs VALUES (21, 'blake3:3a21bc29ac93f9d8198c4c6ef72ac4aab596f5503c5374b40422caa3678a0a63', 12, 'complete', 1798321296.553181);
INSERT INTO public.blobs VALUES (22, 'blake3:c688191f9a65608ab427516b32466285d24976ebb5fe5ac0b651e687b1284453', 14, 'complete', 1798321296.598061);
INSERT INTO public.builds VALUES (4, 'tensorrt-rtx-1.6.1.120', 'x86_64', 'portable', 'blake3:66ba6fca3513e2edfd67bf4f6975fb5bac2b91a8d47c58c6a2a8f1fcbef7e9f1');
INSERT INTO public.builds VALUES (6, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'blake3:ed050a83b419b421199d89182e2f7f7f47dc09c0c80069fc20b8b9accfa4957a');
INSERT INTO public.builds VALUES (3, 'tensorrt-rtx-1.6.1.120', 'x86_64', 'portable', 'blake3:1d5850adddc1218deb2a02d344648e5d1df5d9bb048baaa3e40f52c6389eac60');
INSERT INTO public.builds VALUES (1, 'tensorrt-rtx-1.6.1.120', 'x86_64', 'portable', 'blake3:618a1380d1a836be8d2af2cfb4fc55a3c3ad3883d0c02f0783a0a3632807c433');
INSERT INTO public.builds VALUES (2, 'tensorrt-rtx-1.6.1.120', 'x86_64', 'portable', 'blake3:26795173c95941ce2f6fbd1555f11d9dad5fa9566bf153f2c49537576e4a5f25');
INSERT INTO public.builds VALUES (7, 'tensorrt-rtx-1.6.1.120', 'x86_64', 'portable', 'blake3:fa476c199baa0807208aa63c3c9a65b75c6266fc7cb2b114fd18b5379fd2cdc8');
INSERT INTO public.builds VALUES (5, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'blake3:0750d1e46b2e0cd9c0742f823669611e87b628ccda6b9607c4a0683bf4fa06fb');
INSERT INTO public.builds VALUES (1, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'blake3:99b0f59a4f3192863181f1aa4e51b0ade8de4c700b9222926cb6712b3b2dde60');
INSERT INTO public.builds VALUES (3, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'blake3:18ed0b315f2ce8fac1699bdcc4baab81bd5c83732acbc3fa0b1fc0cddd347c19');
INSERT INTO public.builds VALUES (10, 'tensorrt-rtx-1.8.0.1', 'x86_64', 'portable', 'blake3:2664cc93b2e408fe97d5e9aff207dd91eb1cb5632f4714efe3a5faa29ba9e935');
INSERT INTO public.chunks VALUES (1, 0, '\x088b39ee145b6a437b990ec0b7aa35c3', '\x706c61696e');
INSERT INTO public.chunks VALUES (2, 0, '\x441c7c8d57dd16be02a91595c882464a', '\x706c616e206f66206a6f622031');
INSERT INTO public.chunks VALUES (3, 0, '\xbfb8c3058c6fa2033ed1e754331a786c', '\x7265706169726564');
INSERT INTO public.chunks VALUES (4, 0, '\xe2c1a0922c26d235b70c327d9e178b7f', '\x706c616e206f66206a6f622032');
INSERT INTO public.chunks VALUES (5, 0, '\xdb1ef8609eaca68d97214e8da1b6369d', '\x6261636b65642d6f7574');
INSERT INTO public.chunks VALUES (6, 0, '\xf4ecaa72306e85d232d7b1f0c567fd61', '\x706c616e206f66206a6f622033');
INSERT INTO public.chunks VALUES (7, 0, '\x1fde9da85e817dec31ad676b950366e2', '\x7365636f6e64');
INSERT INTO public.chunks VALUES (8, 0, '\x583d395cc7c6c5543f1c9b2fd906badf', '\x706c616e206f66206a6f622034');
INSERT INTO public.chunks VALUES (9, 0, '\xe16f009c6d5fdf1b4908a2bfa249d892', '\x706c616e206f66206a6f622036');
INSERT INTO public.chunks VALUES (10, 0, '\x72c78046bcf8a46b2681f8a3f36db2c3', '\x706c616e206f66206a6f622035');
INSERT INTO public.chunks VALUES (11, 0, '\x3ff01e47c589c458563fdb553dbaf731', '\x6d656e646564');
INSERT INTO public.chunks VALUES (12, 0, '\x9d81c9a379c6aba6c9adbd4e2bc06644', '\x706c616e206f66206a6f622038');
INSERT INTO public.chunks VALUES (13, 0, '\xaee53dd17fcc549cf0fcc875fda05128', '\x63616e646964617465');
INSERT INTO public.chunks VALUES (14, 0, '\xcbd6c91385e4126caa1adebe0a3e4953', '\x706c616e206f66206a6f622039');
INSERT INTO public.chunks VALUES (15, 0, '\x94381bf7ce4704871469412d06d98d9d', '\x72656a6563746564');
INSERT INTO public.chunks VALUES (16, 0, '\xc94db75eb9d50b4ff196f1b3fcce4f9e', '\x706c616e206f66206a6f62203133');
INSERT INTO public.chunks VALUES (17, 0, '\xf4c63e2d22d0b0e4913e081888bda7cd', '\x706c616e206f66206a6f62203136');
INSERT INTO public.chunks VALUES (18, 0, '\x65f7314845d34d61cc0babb33606bd24', '\x706c616e206f66206a6f62203135');
INSERT INTO public.chunks VALUES (19, 0, '\x3293dfb9da9a3ece019412190bd5a313', '\x706c616e206f66206a6f62203134');
INSERT INTO public.chunks VALUES (20, 0, '\x88f44541ad5b45cb9bbf0069e3d972b8', '\x7468697264');
INSERT INTO public.chunks VALUES (21, 0, '\x5cfe52cb8bfca3a4b552f33f1c2a9f9f', '\x666f7220746865206e657874');
INSERT INTO public.chunks VALUES (22, 0, '\x221deb55965a3c9ffcd6a5c583e6576f', '\x706c616e206f66206a6f62203232');
INSERT INTO public.engines VALUES (1, 'blake3:618a1380d1a836be8d2af2cfb4fc55a3c3ad3883d0c02f0783a0a3632807c433', true, 'blake3:5b153bda63ced8339cb24d675b1e081237d28a27563880c871476d6efd495599', 13, 'tensorrt-rtx-1.6.1.120', 'x86_64', 'portable', 'builtin', 1, '[]', '[]', '[]', 'no', NULL, '{}', 1, 1, 1, 1798321295.860498);
INSERT INTO public.engines VALUES (2, 'blake3:26795173c95941ce2f6fbd1555f11d9dad5fa9566bf153f2c49537576e4a5f25', true, 'blake3:f2d79b455a2076a6e9b3f297542eed5bc60f398733cbb84dfe810339a0b6363d', 13, 'tensorrt-rtx-1.6.1.120', 'x86_64', 'portable', 'builtin', 1, '[]', '[]', '[]', 'no', NULL, '{}', 1, 1, 2, 1798321295.905324);
INSERT INTO public.engines VALUES (3, 'blake3:1d5850adddc1218deb2a02d344648e5d1df5d9bb048baaa3e40f52c6389eac60', true, 'blake3:b9a17dafa5d44ea8ae3cd07f638a4e572465da823ba373f07d47f68031de6dbc', 13, 'tensorrt-rtx-1.6.1.120', 'x86_64', 'portable', 'builtin', 1, '[]', '[]', '[]', 'no', NULL, '{}', 1, 1, 3, 1798321295.940589);
INSERT INTO public.engines VALUES (4, 'blake3:66ba6fca3513e2edfd67bf4f6975fb5bac2b91a8d47c58c6a2a8f1fcbef7e9f1', true, 'blake3:25944bfc6586d8535f282f6238fadbd54553027d352fd492e0bd61bdcd95dd83', 13, 'tensorrt-rtx-1.6.1.120', 'x86_64', 'portable', 'builtin', 1, '[]', '[]', '[]', 'no', NULL, '{}', 1, 1, 4, 1798321295.973775);
INSERT INTO public.engines VALUES (8, 'blake3:ed050a83b419b421199d89182e2f7f7f47dc09c0c80069fc20b8b9accfa4957a', true, 'blake3:ea032730448b6f6e8afc1c52c9a0355069f2bc05c9b5263819b9640a2cc0f3fa', 13, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'builtin', 1, '[]', '[]', '[]', 'no', NULL, '{}', 1, 1, 9, 1798321296.257025);
INSERT INTO public.engines VALUES (9, 'blake3:fa476c199baa0807208aa63c3c9a65b75c6266fc7cb2b114fd18b5379fd2cdc8', true, 'blake3:58b5bae7115813f7e2f60f12d031430d43f5b313729d0072780fe0ff19c449c7', 14, 'tensorrt-rtx-1.6.1.120', 'x86_64', 'portable', 'builtin', 1, '[]', '[]', '[]', 'no', NULL, '{}', 1, 1, 13, 1798321296.359582);
INSERT INTO public.engines VALUES (7, 'blake3:0750d1e46b2e0cd9c0742f823669611e87b628ccda6b9607c4a0683bf4fa06fb', false, 'blake3:ecc7ed586b9959f6d5402392c62013d50bd7423453ced296cdb18bc6d98a9e06', 13, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'builtin', 1, '[]', '[]', '[]', 'no', NULL, '{}', 1, 1, 8, 1798321296.182848);
INSERT INTO public.engines VALUES (6, 'blake3:18ed0b315f2ce8fac1699bdcc4baab81bd5c83732acbc3fa0b1fc0cddd347c19', false, 'blake3:6fd68c3dc2c1ce1c11fa6065a2f3f6719f4d5b1a445e9f2eebff468a292ca0cc', 13, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'builtin', 1, '[]', '[]', '[]', 'no', NULL, '{}', 1, 1, 5, 1798321296.109533);
INSERT INTO public.engines VALUES (5, 'blake3:99b0f59a4f3192863181f1aa4e51b0ade8de4c700b9222926cb6712b3b2dde60', false, 'blake3:7e8123b6a5064d30406b6c39c821de4dc5e70761a5a966e11185b58a0baef58b', 13, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'builtin', 1, '[]', '[]', '[]', 'no', NULL, '{}', 1, 1, 6, 1798321296.094552);
INSERT INTO public.engines VALUES (10, 'blake3:0750d1e46b2e0cd9c0742f823669611e87b628ccda6b9607c4a0683bf4fa06fb', true, 'blake3:932dab6e1f77bc6631d3da6841f72f5f473a06c84a4159c0619653ccb1418d32', 14, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'builtin', 2, '[]', '[]', '[]', 'no', NULL, '{}', 1, 1, 16, 1798321296.429176);
INSERT INTO public.engines VALUES (11, 'blake3:99b0f59a4f3192863181f1aa4e51b0ade8de4c700b9222926cb6712b3b2dde60', true, 'blake3:f3e5f2035ddc7926845cdc84c5f857849033d0b5b704c55aa129fc45bfe09b78', 14, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'builtin', 2, '[]', '[]', '[]', 'no', NULL, '{}', 1, 1, 15, 1798321296.438369);
INSERT INTO public.engines VALUES (12, 'blake3:18ed0b315f2ce8fac1699bdcc4baab81bd5c83732acbc3fa0b1fc0cddd347c19', true, 'blake3:2b4c16afe4c35bfd60831b9d8d62956858d840db09f2d94c1a4e6577a43c398b', 14, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'builtin', 2, '[]', '[]', '[]', 'no', NULL, '{}', 1, 1, 14, 1798321296.447203);
INSERT INTO public.engines VALUES (13, 'blake3:2664cc93b2e408fe97d5e9aff207dd91eb1cb5632f4714efe3a5faa29ba9e935', true, 'blake3:c688191f9a65608ab427516b32466285d24976ebb5fe5ac0b651e687b1284453', 14, 'tensorrt-rtx-1.8.0.1', 'x86_64', 'portable', 'builtin', 1, '[]', '[]', '[]', 'no', NULL, '{}', 1, 1, 22, 1798321296.600043);
INSERT INTO public.events VALUES (1, 'release', 'user@host', NULL, 'backed-out', 1, 1798321295.990032);
INSERT INTO public.events VALUES (2, 'rebuild', 'user@host', 1, NULL, NULL, 1798321296.009146);
INSERT INTO public.events VALUES (3, 'repair', 'user@host', 1, 'repaired', NULL, 1798321296.170504);
INSERT INTO public.events VALUES (4, 'promote', 'user@host', 1, NULL, NULL, 1798321296.21384);
INSERT INTO public.events VALUES (5, 'rebuild', 'user@host', 2, NULL, NULL, 1798321296.265832);
INSERT INTO public.events VALUES (6, 'repair', 'user@host', 2, 'plain', NULL, 1798321296.347365);
INSERT INTO public.events VALUES (7, 'abort', 'user@host', 2, NULL, NULL, 1798321296.370076);
INSERT INTO public.events VALUES (8, 'rebuild', 'user@host', 3, NULL, NULL, 1798321296.386563);
INSERT INTO public.events VALUES (9, 'promote', 'user@host', 3, NULL, NULL, 1798321296.476413);
INSERT INTO public.events VALUES (10, 'rebuild', 'user@host', 4, NULL, NULL, 1798321296.511747);
INSERT INTO public.events VALUES (11, 'repair', 'user@host', 4, 'plain', NULL, 1798321296.590775);
INSERT INTO public.jobs VALUES (1, 1, NULL, 'plain', 1, '{}', NULL, NULL, NULL, NULL, false, true, false, 5, 'tensorrt-rtx-1.6.1.120', 'x86_64', 'portable', 'tensorrt-rtx-1.6.1.120/x86_64/portable', 'blake3:618a1380d1a836be8d2af2cfb4fc55a3c3ad3883d0c02f0783a0a3632807c433', 4, 0, false, 0, NULL, 'succeeded', 1, 0, 0, 0, 1, NULL, NULL, 1, false, NULL, NULL, 0, 1798321295.834362, 1798321295.84855, 1798321295.862808);
INSERT INTO public.jobs VALUES (2, 2, NULL, 'repaired', 2, '{}', NULL, NULL, NULL, NULL, false, true, false, 5, 'tensorrt-rtx-1.6.1.120', 'x86_64', 'portable', 'tensorrt-rtx-1.6.1.120/x86_64/portable', 'blake3:26795173c95941ce2f6fbd1555f11d9dad5fa9566bf153f2c49537576e4a5f25', 4, 0, false, 0, NULL, 'succeeded', 1, 0, 0, 0, 1, NULL, NULL, 2, false, NULL, NULL, 0, 1798321295.892445, 1798321295.898637, 1798321295.906077);
INSERT INTO public.jobs VALUES (3, 3, NULL, 'backed-out', 3, '{}', NULL, NULL, NULL, NULL, false, true, false, 5, 'tensorrt-rtx-1.6.1.120', 'x86_64', 'portable', 'tensorrt-rtx-1.6.1.120/x86_64/portable', 'blake3:1d5850adddc1218deb2a02d344648e5d1df5d9bb048baaa3e40f52c6389eac60', 4, 0, false, 0, NULL, 'succeeded', 1, 0, 0, 0, 1, NULL, NULL, 3, false, NULL, NULL, 0, 1798321295.928097, 1798321295.934685, 1798321295.941377);
INSERT INTO public.jobs VALUES (4, 4, NULL, 'backed-out', 4, '{}', NULL, NULL, NULL, NULL, false, true, false, 5, 'tensorrt-rtx-1.6.1.120', 'x86_64', 'portable', 'tensorrt-rtx-1.6.1.120/x86_64/portable', 'blake3:66ba6fca3513e2edfd67bf4f6975fb5bac2b91a8d47c58c6a2a8f1fcbef7e9f1', 4, 0, false, 0, NULL, 'succeeded', 1, 0, 0, 0, 1, NULL, NULL, 4, false, NULL, NULL, 0, 1798321295.961641, 1798321295.968138, 1798321295.974542);
INSERT INTO public.jobs VALUES (7, 5, 1, 'repaired', 2, '{}', 'tensorrt-rtx-1.7.1.116', 'portable', 'x86_64', NULL, false, false, false, 5, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'tensorrt-rtx-1.7.1.116/x86_64/portable', 'blake3:cb8ff5cc0bc33433cce78d2cc1f63b029cd432bf11fbe854bf5edf117d9e3bb7', 14, 2, false, 0, NULL, 'failed', 1, 0, 0, 0, 1, NULL, NULL, NULL, false, 'model', 'It broke.', 0, 1798321296.040797, 1798321296.077091, 1798321296.082173);
INSERT INTO public.jobs VALUES (6, 5, 1, 'plain', 1, '{}', 'tensorrt-rtx-1.7.1.116', 'portable', 'x86_64', NULL, false, false, false, 5, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'tensorrt-rtx-1.7.1.116/x86_64/portable', 'blake3:99b0f59a4f3192863181f1aa4e51b0ade8de4c700b9222926cb6712b3b2dde60', 14, 1, false, 0, NULL, 'succeeded', 1, 0, 0, 0, 1, NULL, NULL, 5, false, NULL, NULL, 0, 1798321296.040477, 1798321296.088592, 1798321296.095729);
INSERT INTO public.jobs VALUES (5, 5, 1, 'backed-out', 3, '{}', 'tensorrt-rtx-1.7.1.116', 'portable', 'x86_64', NULL, false, false, false, 5, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'tensorrt-rtx-1.7.1.116/x86_64/portable', 'blake3:18ed0b315f2ce8fac1699bdcc4baab81bd5c83732acbc3fa0b1fc0cddd347c19', 14, 0, false, 0, NULL, 'succeeded', 1, 0, 0, 0, 1, NULL, NULL, 6, false, NULL, NULL, 0, 1798321296.039856, 1798321296.10381, 1798321296.110893);
INSERT INTO public.jobs VALUES (8, 5, 1, 'repaired', 5, '{}', 'tensorrt-rtx-1.7.1.116', 'portable', 'x86_64', NULL, false, false, false, 5, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'tensorrt-rtx-1.7.1.116/x86_64/portable', 'blake3:0750d1e46b2e0cd9c0742f823669611e87b628ccda6b9607c4a0683bf4fa06fb', 14, 0, false, 0, NULL, 'succeeded', 1, 0, 0, 0, 1, NULL, NULL, 7, false, NULL, NULL, 0, 1798321296.153569, 1798321296.177975, 1798321296.183474);
INSERT INTO public.jobs VALUES (9, 6, NULL, 'plain', 6, '{}', NULL, NULL, NULL, NULL, false, false, false, 5, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'tensorrt-rtx-1.7.1.116/x86_64/portable', 'blake3:ed050a83b419b421199d89182e2f7f7f47dc09c0c80069fc20b8b9accfa4957a', 4, 0, false, 0, NULL, 'succeeded', 1, 0, 0, 0, 1, NULL, NULL, 8, false, NULL, NULL, 0, 1798321296.246255, 1798321296.252226, 1798321296.257649);
INSERT INTO public.jobs VALUES (10, 7, 2, 'backed-out', 3, '{}', 'tensorrt-rtx-1.6.1.120', 'portable', 'x86_64', NULL, false, false, false, 5, 'tensorrt-rtx-1.6.1.120', 'x86_64', 'portable', 'tensorrt-rtx-1.6.1.120/x86_64/portable', 'blake3:1d5850adddc1218deb2a02d344648e5d1df5d9bb048baaa3e40f52c6389eac60', 14, 0, false, 0, NULL, 'succeeded', 0, 0, 0, 0, NULL, NULL, NULL, 3, true, NULL, NULL, 0, 1798321296.283546, NULL, 1798321296.286026);
INSERT INTO public.jobs VALUES (11, 7, 2, 'plain', 1, '{}', 'tensorrt-rtx-1.6.1.120', 'portable', 'x86_64', NULL, false, false, false, 5, 'tensorrt-rtx-1.6.1.120', 'x86_64', 'portable', 'tensorrt-rtx-1.6.1.120/x86_64/portable', 'blake3:618a1380d1a836be8d2af2cfb4fc55a3c3ad3883d0c02f0783a0a3632807c433', 14, 1, false, 0, NULL, 'succeeded', 0, 0, 0, 0, NULL, NULL, NULL, 1, true, NULL, NULL, 0, 1798321296.284142, NULL, 1798321296.286026);
INSERT INTO public.jobs VALUES (12, 7, 2, 'repaired', 2, '{}', 'tensorrt-rtx-1.6.1.120', 'portable', 'x86_64', NULL, false, false, false, 5, 'tensorrt-rtx-1.6.1.120', 'x86_64', 'portable', 'tensorrt-rtx-1.6.1.120/x86_64/portable', 'blake3:26795173c95941ce2f6fbd1555f11d9dad5fa9566bf153f2c49537576e4a5f25', 14, 2, false, 0, NULL, 'succeeded', 0, 0, 0, 0, NULL, NULL, NULL, 2, true, NULL, NULL, 0, 1798321296.284408, NULL, 1798321296.286026);
INSERT INTO public.jobs VALUES (13, 7, 2, 'plain', 7, '{}', 'tensorrt-rtx-1.6.1.120', 'portable', 'x86_64', NULL, false, false, false, 5, 'tensorrt-rtx-1.6.1.120', 'x86_64', 'portable', 'tensorrt-rtx-1.6.1.120/x86_64/portable', 'blake3:fa476c199baa0807208aa63c3c9a65b75c6266fc7cb2b114fd18b5379fd2cdc8', 14, 0, false, 0, NULL, 'succeeded', 1, 0, 0, 0, 1, NULL, NULL, 9, false, NULL, NULL, 0, 1798321296.337518, 1798321296.353133, 1798321296.360607);
INSERT INTO public.jobs VALUES (16, 8, 3, 'repaired', 5, '{}', 'tensorrt-rtx-1.7.1.116', 'portable', 'x86_64', NULL, true, false, true, 5, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'tensorrt-rtx-1.7.1.116/x86_64/portable', 'blake3:0750d1e46b2e0cd9c0742f823669611e87b628ccda6b9607c4a0683bf4fa06fb', 14, 2, false, 0, NULL, 'succeeded', 1, 0, 0, 0, 1, NULL, NULL, 10, false, NULL, NULL, 0, 1798321296.40463, 1798321296.424325, 1798321296.429781);
INSERT INTO public.jobs VALUES (15, 8, 3, 'plain', 1, '{}', 'tensorrt-rtx-1.7.1.116', 'portable', 'x86_64', NULL, true, false, true, 5, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'tensorrt-rtx-1.7.1.116/x86_64/portable', 'blake3:99b0f59a4f3192863181f1aa4e51b0ade8de4c700b9222926cb6712b3b2dde60', 14, 1, false, 0, NULL, 'succeeded', 1, 0, 0, 0, 1, NULL, NULL, 11, false, NULL, NULL, 0, 1798321296.404246, 1798321296.434142, 1798321296.438979);
INSERT INTO public.jobs VALUES (14, 8, 3, 'backed-out', 3, '{}', 'tensorrt-rtx-1.7.1.116', 'portable', 'x86_64', NULL, true, false, true, 5, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'tensorrt-rtx-1.7.1.116/x86_64/portable', 'blake3:18ed0b315f2ce8fac1699bdcc4baab81bd5c83732acbc3fa0b1fc0cddd347c19', 14, 0, false, 0, NULL, 'succeeded', 1, 0, 0, 0, 1, NULL, NULL, 12, false, NULL, NULL, 0, 1798321296.403776, 1798321296.443328, 1798321296.447684);
INSERT INTO public.jobs VALUES (17, 9, NULL, 'backed-out', 8, '{}', NULL, NULL, NULL, NULL, false, true, false, 5, 'tensorrt-rtx-1.7.1.116', 'x86_64', 'portable', 'tensorrt-rtx-1.7.1.116/x86_64/portable', 'blake3:d1ba29c558c10401382d420699ad892961f14064775002f2e5911c502074e2dd', 4, 0, false, 0, NULL, 'queued', 0, 0, 0, 0, NULL, NULL, NULL, NULL, false, NULL, NULL, 0, 1798321296.50274, NULL, NULL);
INSERT INTO public.jobs VALUES (18, 10, 4, 'backed-out', 3, '{}', 'tensorrt-rtx-1.8.0.1', 'portable', 'x86_64', NULL, false, false, false, 5, 'tensorrt-rtx-1.8.0.1', 'x86_64', 'portable', 'tensorrt-rtx-1.8.0.1/x86_64/portable', 'blake3:2d45e995ffbfb15e28ba439a1750f6f017a7921b66600094b2dbe61c2e5642f4', 14, 0, false, 0, NULL, 'queued', 0, 0, 0, 0, NULL, NULL, NULL, NULL, false, NULL, NULL, 0, 1798321296.535051, NULL, NULL);
INSERT INTO public.jobs VALUES (19, 10, 4, 'backed-out', 8, '{}', 'tensorrt-rtx-1.8.0.1', 'portable', 'x86_64', NULL, false, false, false, 5, 'tensorrt-rtx-1.8.0.1', 'x86_64', 'portable', 'tensorrt-rtx-1.8.0.1/x86_64/portable', 'blake3:6d24841a65a5d15e3f27aebe08ee74238a3a052976efcbb688c710052786a85f', 14, 1, false, 0, NULL, 'queued', 0, 0, 0, 0, NULL, NULL, NULL, NULL, false, NULL, NULL, 0, 1798321296.535489, NULL, NULL);
INSERT INTO public.jobs VALUES (21, 10, 4, 'repaired', 9, '{}', 'tensorrt-rtx-1.8.0.1', 'portable', 'x86_64', NULL, false, false, false, 5, 'tensorrt-rtx-1.8.0.1', 'x86_64', 'portable', 'tensorrt-rtx-1.8.0.1/x86_64/portable', 'blake3:5df13b0360241b3bf0761c6760e96b04c6ff398808b739a6526eff04be0a9d58', 14, 3, false, 0, NULL, 'queued', 0, 0, 0, 0, NULL, NULL, NULL, NULL, false, NULL, NULL, 0, 1798321296.53644, NULL, NULL);
INSERT INTO public.jobs VALUES (20, 10, 4, 'plain', 1, '{}', 'tensorrt-rtx-1.8.0.1', 'portable', 'x86_64', NULL, false, false, false, 5, 'tensorrt-rtx-1.8.0.1', 'x86_64', 'portable', 'tensorrt-rtx-1.8.0.1/x86_64/portable', 'blake3:58611caee92119e8658870fab3505faadffea0d3bbc463a3b3e0f4b0b23b26ac', 14, 2, false, 0, NULL, 'cancelled', 0, 0, 0, 0, NULL, NULL, NULL, NULL, false, NULL, NULL, 0, 1798321296.535801, NULL, 1798321296.575837);
INSERT INTO public.jobs VALUES (22, 10, 4, 'plain', 10, '{}', 'tensorrt-rtx-1.8.0.1', 'portable', 'x86_64', NULL, false, false, false, 5, 'tensorrt-rtx-1.8.0.1', 'x86_64', 'portable', 'tensorrt-rtx-1.8.0.1/x86_64/portable', 'blake3:2664cc93b2e408fe97d5e9aff207dd91eb1cb5632f4714efe3a5faa29ba9e935', 14, 4, false, 0, NULL, 'succeeded', 1, 0, 0, 0, 1, NULL, NULL, 13, false, NULL, NULL, 0, 1798321296.582698, 1798321296.595839, 1798321296.600537);
INSERT INTO public.model_files VALUES ('blake3:9e34483187666255be2256ea868fcb9cd9e1bbf9f23d2eb900758f715542b524', 'model.onnx', 'blake3:d79b5f7ee0e69d019d7afccda95c102df18eacb03887726799301021ab5447c6');
INSERT INTO public.model_files VALUES ('blake3:bc8a7893fb2fea68d741c1fe3e034ad9b9133cfe2c06796b4a484386afec358f', 'model.onnx', 'blake3:65ced1e8b5b5673328490f4f60ac30042de1e43371df59dfcd6ebefaf08f6256');
INSERT INTO public.model_files VALUES ('blake3:a086e49dbb989e29bf01304d198aadcc65fa1a9d90fe1b9e739cddb943a48cc8', 'model.onnx', 'blake3:9c9dd75e70180f908f3b7c46156553ba0833a0dcda3de44766dbfa2a942b0991');
INSERT INTO public.model_files VALUES ('blake3:b3d04ac8827c3786ff719448ce9d12a1ece730c81399003fd51f200681ef3ed5', 'model.onnx', 'blake3:cd85637651ec7a557bddd61c5ddd1df21ad8bbbaf6c3c098482b3ed1c1014964');
INSERT INTO public.model_files VALUES ('blake3:63bee7d8f68bde6ddab645c3ba6551578d36e193e6ffc4518766f88f2a2187b8', 'model.onnx', 'blake3:aa0672c6c30f6d2e881204f8e5bacc0772c11c7e39f4b2c0b217d0fd8ac6ba4b');
INSERT INTO public.model_files VALUES ('blake3:1b2f9821ad7f58967ebc7e67a483a0c2e1eb5c4cc99ad745b0d7511d3cdc592a', 'model.onnx', 'blake3:45331435e5e2252e56748b82aeab317af471f1e5de483ee15f404da43fcd8413');
INSERT INTO public.model_files VALUES ('blake3:be48480ed7b4bda0de82555512bd0d25ba58427b53ed749c5696436d291ebc52', 'model.onnx', 'blake3:5b7b57b68e738b21fc8a5355dcbbcdbaaf224942cb69ea94835db93414fe8213');
INSERT INTO public.model_files VALUES ('blake3:382b42e9b219839dc3a7c7fe810cde897e46c51ae054c2bb660c9347fedbd642', 'model.onnx', 'blake3:42f1d0a285aebbec81c29b9e334aaa322f6f24ac7d5f14c3b89aa50a9bc7b2d1');
INSERT INTO public.model_files VALUES ('blake3:0c399223412d47a8ecde407bd9bb641d5ac17996196a0a725974debeebfd1687', 'model.onnx', 'blake3:3a21bc29ac93f9d8198c4c6ef72ac4aab596f5503c5374b40422caa3678a0a63');
INSERT INTO public.models VALUES ('blake3:9e34483187666255be2256ea868fcb9cd9e1bbf9f23d2eb900758f715542b524', 'model.onnx', 5, NULL, 1798321295.813281);
INSERT INTO public.models VALUES ('blake3:bc8a7893fb2fea68d741c1fe3e034ad9b9133cfe2c06796b4a484386afec358f', 'model.onnx', 8, NULL, 1798321295.883395);
INSERT INTO public.models VALUES ('blake3:a086e49dbb989e29bf01304d198aadcc65fa1a9d90fe1b9e739cddb943a48cc8', 'model.onnx', 10, NULL, 1798321295.918458);
INSERT INTO public.models VALUES ('blake3:b3d04ac8827c3786ff719448ce9d12a1ece730c81399003fd51f200681ef3ed5', 'model.onnx', 6, NULL, 1798321295.95265);
INSERT INTO public.models VALUES ('blake3:1b2f9821ad7f58967ebc7e67a483a0c2e1eb5c4cc99ad745b0d7511d3cdc592a', 'model.onnx', 9, NULL, 1798321296.237156);
INSERT INTO public.models VALUES ('blake3:be48480ed7b4bda0de82555512bd0d25ba58427b53ed749c5696436d291ebc52', 'model.onnx', 8, NULL, 1798321296.316611);
INSERT INTO public.models VALUES ('blake3:382b42e9b219839dc3a7c7fe810cde897e46c51ae054c2bb660c9347fedbd642', 'model.onnx', 5, NULL, 1798321296.494227);
INSERT INTO public.models VALUES ('blake3:63bee7d8f68bde6ddab645c3ba6551578d36e193e6ffc4518766f88f2a2187b8', 'model.onnx', 6, NULL, 1798321296.131087);
INSERT INTO public.models VALUES ('blake3:0c399223412d47a8ecde407bd9bb641d5ac17996196a0a725974debeebfd1687', 'model.onnx', 12, NULL, 1798321296.564731);
INSERT INTO public.names VALUES ('backed-out', 3, 1, 2, 1798321295.991401, NULL);
INSERT INTO public.names VALUES ('repaired', 3, 1, NULL, 1798321295.892445, NULL);
INSERT INTO public.names VALUES ('plain', 4, 1, NULL, 1798321295.834362, NULL);
INSERT INTO public.offers VALUES (1, 'tensorrt-rtx-1.6.1.120/x86_64/portable', 'portable', '{}', 1);
INSERT INTO public.offers VALUES (2, 'tensorrt-rtx-1.7.1.116/x86_64/portable', 'portable', '{}', 1);
INSERT INTO public.offers VALUES (3, 'tensorrt-rtx-1.8.0.1/x86_64/portable', 'portable', '{}', 1);
INSERT INTO public.platforms VALUES ('x86_64', 'tensorrt-rtx-1.7.1.116');
INSERT INTO public.recipes VALUES (1, 'plain', 1, 'blake3:9e34483187666255be2256ea868fcb9cd9e1bbf9f23d2eb900758f715542b524', '{}', 'blake3:9e4c77b0f7859354c854d361a7143963415ac77163549c127a809a9d1c75212c', false, NULL, NULL, 1798321295.823791);
INSERT INTO public.recipes VALUES (2, 'repaired', 1, 'blake3:bc8a7893fb2fea68d741c1fe3e034ad9b9133cfe2c06796b4a484386afec358f', '{}', 'blake3:9513e04bca09f4cf7fd6ccb153561eb2411611d99681a3c2f2359b6b76066860', false, NULL, NULL, 1798321295.887663);
INSERT INTO public.recipes VALUES (4, 'backed-out', 2, 'blake3:b3d04ac8827c3786ff719448ce9d12a1ece730c81399003fd51f200681ef3ed5', '{}', 'blake3:c15f8a4492343654b74233d7a1279c3367ca7f1d5c139c247e2267cf8124d39c', false, NULL, NULL, 1798321295.957009);
INSERT INTO public.recipes VALUES (3, 'backed-out', 1, 'blake3:a086e49dbb989e29bf01304d198aadcc65fa1a9d90fe1b9e739cddb943a48cc8', '{}', 'blake3:ecb713a4af066f51703cfe03051c68f543e67bd8c46ece52369bc2d98604dd88', false, NULL, NULL, 1798321295.923118);
INSERT INTO public.recipes VALUES (5, 'repaired', 2, 'blake3:63bee7d8f68bde6ddab645c3ba6551578d36e193e6ffc4518766f88f2a2187b8', '{}', 'blake3:ce0f7331baa2ff20ba6975e721b74c1a03fb881dc2232057083ff70fd67f31cb', false, 'tensorrt-rtx-1.7.1.116', 1, 1798321296.135406);
INSERT INTO public.recipes VALUES (6, 'plain', 2, 'blake3:1b2f9821ad7f58967ebc7e67a483a0c2e1eb5c4cc99ad745b0d7511d3cdc592a', '{}', 'blake3:d92d382eddd12a78be224dfe887af5503b0d8e47bc398344c6073f56d386c601', true, NULL, NULL, 1798321296.241783);
INSERT INTO public.recipes VALUES (7, 'plain', 3, 'blake3:be48480ed7b4bda0de82555512bd0d25ba58427b53ed749c5696436d291ebc52', '{}', 'blake3:971b5664cfd6a470d10763ed80a67a44a7f446088cf55fe8421d06f306bbf319', false, 'tensorrt-rtx-1.6.1.120', 1, 1798321296.320746);
INSERT INTO public.recipes VALUES (8, 'backed-out', 3, 'blake3:382b42e9b219839dc3a7c7fe810cde897e46c51ae054c2bb660c9347fedbd642', '{}', 'blake3:2569f342db647d0a817fc10b7aaaa9fcabad9706bde41e8cd2227bf69031a328', false, NULL, NULL, 1798321296.498165);
INSERT INTO public.recipes VALUES (9, 'repaired', 3, 'blake3:63bee7d8f68bde6ddab645c3ba6551578d36e193e6ffc4518766f88f2a2187b8', '{}', 'blake3:ce0f7331baa2ff20ba6975e721b74c1a03fb881dc2232057083ff70fd67f31cb', false, 'tensorrt-rtx-1.8.0.1', 1, 1798321296.523012);
INSERT INTO public.recipes VALUES (10, 'plain', 4, 'blake3:0c399223412d47a8ecde407bd9bb641d5ac17996196a0a725974debeebfd1687', '{}', 'blake3:0f4259e23ee920e22b9bbf280a5a89dc0e14cd552f654c58b2e51d8eb76d13fd', false, 'tensorrt-rtx-1.8.0.1', 1, 1798321296.568714);
INSERT INTO public.rollout_items VALUES (1, 1, 3, 'portable', 5, 'built', 3);
INSERT INTO public.rollout_items VALUES (2, 1, 1, 'portable', 6, 'built', 1);
INSERT INTO public.rollout_items VALUES (4, 1, 5, 'portable', 8, 'built', 2);
INSERT INTO public.rollout_items VALUES (5, 2, 3, 'portable', 10, 'built', 6);
INSERT INTO public.rollout_items VALUES (7, 2, 2, 'portable', 12, 'built', 7);
INSERT INTO public.rollout_items VALUES (8, 2, 7, 'portable', 13, 'built', 5);
INSERT INTO public.rollout_items VALUES (9, 3, 3, 'portable', 14, 'built', 6);
INSERT INTO public.rollout_items VALUES (10, 3, 1, 'portable', 15, 'built', 5);
INSERT INTO public.rollout_items VALUES (11, 3, 5, 'portable', 16, 'built', 7);
INSERT INTO public.rollout_items VALUES (12, 4, 3, 'portable', 18, 'built', 12);
INSERT INTO public.rollout_items VALUES (13, 4, 8, 'portable', 19, 'building', NULL);
INSERT INTO public.rollout_items VALUES (15, 4, 9, 'portable', 21, 'built', 10);
INSERT INTO public.rollout_items VALUES (16, 4, 10, 'portable', 22, 'built', 11);
INSERT INTO public.rollouts VALUES (1, 'x86_64', 'tensorrt-rtx-1.6.1.120', 'tensorrt-rtx-1.7.1.116', 5, '["*"]', '[]', 1.2, 'promoted', 1798321296.007082, 1798321296.213102);
INSERT INTO public.rollouts VALUES (2, 'x86_64', 'tensorrt-rtx-1.7.1.116', 'tensorrt-rtx-1.6.1.120', 7, '["*"]', '[]', 1.2, 'aborted', 1798321296.264859, 1798321296.36938);
INSERT INTO public.rollouts VALUES (3, 'x86_64', 'tensorrt-rtx-1.7.1.116', 'tensorrt-rtx-1.7.1.116', 8, '["*"]', '[]', 1.2, 'promoted', 1798321296.385251, 1798321296.475612);
INSERT INTO public.rollouts VALUES (4, 'x86_64', 'tensorrt-rtx-1.7.1.116', 'tensorrt-rtx-1.8.0.1', 10, '["*"]', '[]', 1.2, 'building', 1798321296.510681, NULL);
INSERT INTO public.toolchains VALUES ('x86_64', 'tensorrt-rtx-1.6.1.120', 1798321295.712778);
INSERT INTO public.toolchains VALUES ('x86_64', 'tensorrt-rtx-1.7.1.116', 1798321295.784761);
INSERT INTO public.toolchains VALUES ('x86_64', 'tensorrt-rtx-1.8.0.1', 1798321295.793426);
INSERT INTO public.trtfarm_version VALUES ('0003');
INSERT INTO public.workers VALUES (1, 'h', 1, '0', 'tensorrt-rtx-1.6.1.120', 'x86_64', 2, '["portable"]', '{}', '[]', 1, NULL, 'active', 1798321295.710745, 1798321295.710745, 0);
INSERT INTO public.workers VALUES (2, 'h', 1, '0', 'tensorrt-rtx-1.7.1.116', 'x86_64', 2, '["portable"]', '{}', '[]', 1, NULL, 'active', 1798321295.783939, 1798321295.783939, 0);
INSERT INTO public.workers VALUES (3, 'h', 1, '0', 'tensorrt-rtx-1.8.0.1', 'x86_64', 2, '["portable"]', '{}', '[]', 1, NULL, 'active', 1798321295.792621, 1798321295.792621, 0);
SELECT pg_catalog.setval('public.batches_id_seq', 10, true);
SELECT pg_catalog.setval('public.blobs_id_seq', 22, true);
SELECT pg_catalog.setval('public.engines_id_seq', 13, true);
SELECT pg_catalog.setval('public.events_id_seq', 11, true);
SELECT pg_catalog.setval('public.jobs_id_seq', 22, true);
SELECT pg_catalog.setval('public.logs_id_seq', 1, false);
SELECT pg_catalog.setval('public.recipes_id_seq', 10, true);
SELECT pg_catalog.setval('public.rollout_items_id_seq', 16, true);
SELECT pg_catalog.setval('public.rollouts_id_seq', 4, true);
SELECT pg_catalog.setval('public.tokens_id_seq', 1, false);
SELECT pg_catalog.setval('public.workers_id_seq', 3, true);
ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_pk PRIMARY KEY (job_id, number);
ALTER TABLE ONLY public.batches
    ADD CONSTRAINT batches_idempotency_key_unique UNIQUE (idempotency_key);
ALTER TABLE ONLY public.batches
    ADD CONSTRAINT batches_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_digest_unique UNIQUE (digest);
ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.builds
    ADD CONSTRAINT builds_pk PRIMARY KEY (recipe_id, toolchain, platform, gpu_arch);
ALTER TABLE ONLY public.chunks
    ADD CONSTRAINT chunks_pk PRIMARY KEY (blob_id, number);
ALTER TABLE ONLY public.diagnostics
    ADD CONSTRAINT diagnostics_pk PRIMARY KEY (job_id, number);
ALTER TABLE ONLY public.engines
    ADD CONSTRAINT engines_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.model_files
    ADD CONSTRAINT model_files_pk PRIMARY KEY (model_digest, path);
ALTER TABLE ONLY public.models
    ADD CONSTRAINT models_pk PRIMARY KEY (digest);
ALTER TABLE ONLY public.names
    ADD CONSTRAINT names_pk PRIMARY KEY (name);
ALTER TABLE ONLY public.offers
    ADD CONSTRAINT offers_pk PRIMARY KEY (worker_id, queue);
ALTER TABLE ONLY public.platforms
    ADD CONSTRAINT platforms_pk PRIMARY KEY (name);
ALTER TABLE ONLY public.recipe_files
    ADD CONSTRAINT recipe_files_pk PRIMARY KEY (recipe_id, blob_digest);
ALTER TABLE ONLY public.recipes
    ADD CONSTRAINT recipes_name_revision_unique UNIQUE (name, revision);
ALTER TABLE ONLY public.recipes
    ADD CONSTRAINT recipes_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.rollout_items
    ADD CONSTRAINT rollout_items_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.rollout_items
    ADD CONSTRAINT rollout_items_rollout_id_recipe_id_gpu_arch_unique UNIQUE (rollout_id, recipe_id, gpu_arch);
ALTER TABLE ONLY public.rollouts
    ADD CONSTRAINT rollouts_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pk PRIMARY KEY (digest);
ALTER TABLE ONLY public.timing_caches
    ADD CONSTRAINT timing_caches_pk PRIMARY KEY (key, digest);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_digest_unique UNIQUE (digest);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pk PRIMARY KEY (id);
ALTER TABLE ONLY public.toolchains
    ADD CONSTRAINT toolchains_pk PRIMARY KEY (platform, name);
ALTER TABLE ONLY public.trtfarm_version
    ADD CONSTRAINT trtfarm_version_pkey PRIMARY KEY (version_num);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT workers_pk PRIMARY KEY (id);
CREATE UNIQUE INDEX attempts_one_success ON public.attempts USING btree (job_id) WHERE (outcome = 'succeeded'::text);
CREATE INDEX builds_build_key ON public.builds USING btree (build_key);
CREATE INDEX engines_build_key ON public.engines USING btree (build_key);
CREATE INDEX engines_digest ON public.engines USING btree (digest);
CREATE UNIQUE INDEX engines_one_current_per_key ON public.engines USING btree (build_key) WHERE is_current;
CREATE INDEX events_name ON public.events USING btree (name);
CREATE INDEX events_rollout_id ON public.events USING btree (rollout_id);
CREATE INDEX jobs_by_batch ON public.jobs USING btree (batch_id, id);
CREATE INDEX jobs_by_batch_state ON public.jobs USING btree (batch_id, state, lane, turn);
CREATE INDEX jobs_by_engine ON public.jobs USING btree (engine_id) WHERE (engine_id IS NOT NULL);
CREATE INDEX jobs_by_finish ON public.jobs USING btree (finished_at) WHERE (finished_at IS NOT NULL);
CREATE INDEX jobs_by_name ON public.jobs USING btree (name, id);
CREATE INDEX jobs_by_recipe ON public.jobs USING btree (recipe_id, batch_id);
CREATE INDEX jobs_by_rollout ON public.jobs USING btree (rollout_id) WHERE (rollout_id IS NOT NULL);
CREATE INDEX jobs_by_state ON public.jobs USING btree (state, id);
CREATE INDEX jobs_in_line ON public.jobs USING btree (queue, lane, turn, id) WHERE ((state = 'queued'::text) AND (NOT withheld));
CREATE UNIQUE INDEX jobs_one_running_per_key ON public.jobs USING btree (build_key) WHERE (state = 'running'::text);
CREATE INDEX jobs_published ON public.jobs USING btree (queue, published_at) WHERE ((state = 'queued'::text) AND (published_at IS NOT NULL));
CREATE INDEX jobs_queued_by_key ON public.jobs USING btree (build_key) WHERE (state = 'queued'::text);
CREATE INDEX logs_by_job ON public.logs USING btree (job_id, id);
CREATE INDEX model_files_blob_digest ON public.model_files USING btree (blob_digest);
CREATE INDEX offers_queue ON public.offers USING btree (queue);
CREATE INDEX recipe_files_blob_digest ON public.recipe_files USING btree (blob_digest);
CREATE INDEX recipes_model_digest ON public.recipes USING btree (model_digest);
CREATE INDEX rollout_items_job_id ON public.rollout_items USING btree (job_id);
CREATE INDEX rollout_items_old_engine_id ON public.rollout_items USING btree (old_engine_id);
CREATE INDEX rollout_items_recipe_id ON public.rollout_items USING btree (recipe_id);
CREATE UNIQUE INDEX rollouts_one_open ON public.rollouts USING btree (platform, to_toolchain) WHERE (closed_at IS NULL);
CREATE UNIQUE INDEX tokens_one_valid_per_name ON public.tokens USING btree (name) WHERE (revoked_at IS NULL);
CREATE INDEX workers_expires_at ON public.workers USING btree (expires_at);
ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_job_id_fk FOREIGN KEY (job_id) REFERENCES public.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.builds
    ADD CONSTRAINT builds_recipe_id_fk FOREIGN KEY (recipe_id) REFERENCES public.recipes(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.chunks
    ADD CONSTRAINT chunks_blob_id_fk FOREIGN KEY (blob_id) REFERENCES public.blobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.diagnostics
    ADD CONSTRAINT diagnostics_job_id_fk FOREIGN KEY (job_id) REFERENCES public.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.engines
    ADD CONSTRAINT engines_digest_fk FOREIGN KEY (digest) REFERENCES public.blobs(digest);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_rollout_id_fk FOREIGN KEY (rollout_id) REFERENCES public.rollouts(id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_batch_id_fk FOREIGN KEY (batch_id) REFERENCES public.batches(id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_engine_id_fk FOREIGN KEY (engine_id) REFERENCES public.engines(id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_recipe_id_fk FOREIGN KEY (recipe_id) REFERENCES public.recipes(id);
ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_job_id_fk FOREIGN KEY (job_id) REFERENCES public.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.model_files
    ADD CONSTRAINT model_files_blob_digest_fk FOREIGN KEY (blob_digest) REFERENCES public.blobs(digest);
ALTER TABLE ONLY public.model_files
    ADD CONSTRAINT model_files_model_digest_fk FOREIGN KEY (model_digest) REFERENCES public.models(digest) ON DELETE CASCADE;
ALTER TABLE ONLY public.offers
    ADD CONSTRAINT offers_worker_id_fk FOREIGN KEY (worker_id) REFERENCES public.workers(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.recipe_files
    ADD CONSTRAINT recipe_files_blob_digest_fk FOREIGN KEY (blob_digest) REFERENCES public.blobs(digest);
ALTER TABLE ONLY public.recipe_files
    ADD CONSTRAINT recipe_files_recipe_id_fk FOREIGN KEY (recipe_id) REFERENCES public.recipes(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.recipes
    ADD CONSTRAINT recipes_model_digest_fk FOREIGN KEY (model_digest) REFERENCES public.models(digest);
ALTER TABLE ONLY public.recipes
    ADD CONSTRAINT recipes_name_fk FOREIGN KEY (name) REFERENCES public.names(name);
ALTER TABLE ONLY public.rollout_items
    ADD CONSTRAINT rollout_items_job_id_fk FOREIGN KEY (job_id) REFERENCES public.jobs(id);
ALTER TABLE ONLY public.rollout_items
    ADD CONSTRAINT rollout_items_old_engine_id_fk FOREIGN KEY (old_engine_id) REFERENCES public.engines(id);
ALTER TABLE ONLY public.rollout_items
    ADD CONSTRAINT rollout_items_recipe_id_fk FOREIGN KEY (recipe_id) REFERENCES public.recipes(id);
ALTER TABLE ONLY public.rollout_items
    ADD CONSTRAINT rollout_items_rollout_id_fk FOREIGN KEY (rollout_id) REFERENCES public.rollouts(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.rollouts
    ADD CONSTRAINT rollouts_batch_id_fk FOREIGN KEY (batch_id) REFERENCES public.batches(id);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_token_id_fk FOREIGN KEY (token_id) REFERENCES public.tokens(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.timing_caches
    ADD CONSTRAINT timing_caches_digest_fk FOREIGN KEY (digest) REFERENCES public.blobs(digest);
