BEGIN TRANSACTION;
CREATE TABLE attempts (
	job_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	worker_id INTEGER NOT NULL, 
	host TEXT NOT NULL, 
	outcome TEXT, 
	error TEXT, 
	started_at DOUBLE NOT NULL, 
	finished_at DOUBLE, 
	CONSTRAINT attempts_pk PRIMARY KEY (job_id, number), 
	CONSTRAINT attempts_job_id_fk FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
INSERT INTO "attempts" VALUES(1,1,1,'h','succeeded',NULL,1.79823709842500829695e+09,1.79823709846600580213e+09);
INSERT INTO "attempts" VALUES(2,1,1,'h','succeeded',NULL,1.79823709858400964736e+09,1.79823709862001848225e+09);
INSERT INTO "attempts" VALUES(3,1,1,'h','succeeded',NULL,1.79823709880601620677e+09,1.79823709884399628644e+09);
INSERT INTO "attempts" VALUES(4,1,1,'h','succeeded',NULL,1.79823709902001619342e+09,1.79823709905401325228e+09);
INSERT INTO "attempts" VALUES(5,1,1,'h','model','No importer knows this operator.',1.79823709913001346591e+09,1.79823709914699196815e+09);
INSERT INTO "attempts" VALUES(6,1,1,'h','timeout','It ran out of time.',1.79823709922701573376e+09,1.79823709924399399761e+09);
INSERT INTO "attempts" VALUES(8,1,1,'h',NULL,NULL,1.79823709943498086932e+09,NULL);
CREATE TABLE batches (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	submitted_by TEXT, 
	idempotency_key TEXT, 
	request_digest TEXT, 
	created_at DOUBLE NOT NULL, 
	CONSTRAINT batches_idempotency_key_unique UNIQUE (idempotency_key)
);
INSERT INTO "batches" VALUES(1,'user@host','889355c9382d4b19a9c8077f91e401d1','blake3:396173f46918c1990fe3ca9a6b1ae33988f77b9fa507d59f222e3e61cf1a08ce',1.79823709827501916885e+09);
INSERT INTO "batches" VALUES(2,'user@host','e2de061cc1da410f880103e90734e246','blake3:eea9b4c785ee001fb91d2c410a2454cc4f9e3edb01823249c62f0e3e2a1b24bf',1.79823709853098249438e+09);
INSERT INTO "batches" VALUES(3,'user@host',NULL,NULL,1.79823709864399719233e+09);
INSERT INTO "batches" VALUES(4,'user@host','488e0561041f48909d680605f583f1ad','blake3:0840b574e065ab4b26d9bcdfc3947872ab825277da900b07c32e5de43847fedf',1798237098.98099);
INSERT INTO "batches" VALUES(5,'user@host','20387aefe04e4e7d825a9c2afa3e97a1','blake3:aa642d68b5852c1deaba7c3f14ebba59a33b476f6f4ea2625b72e3d1f2870be1',1.79823709908499264724e+09);
INSERT INTO "batches" VALUES(6,'user@host','f85310e9712e491fa76ece52e87c575a','blake3:2433c3d2f0fb659cd39273ee1531be82e424f3c6bb3de09d214e6f836ac33a8c',1.79823709919000124931e+09);
INSERT INTO "batches" VALUES(7,'user@host','2dc2bdcbca80464bb99acd59bd3737fd','blake3:e9032f08ad4f93330d9ea413149a916970f12867b5a6c7e8ad3e7fc3479b534e',1.79823709928000259397e+09);
INSERT INTO "batches" VALUES(8,'user@host','abbb3502958a415193603bf716ff1cd5','blake3:10fb3cfee125befc4ad4aa745ff8abedcc630f0d8eccb8cbf650009fe8116dd6',1.79823709940198946002e+09);
INSERT INTO "batches" VALUES(9,'user@host','f8818be9afed4c3185c0f0974171c0f0','blake3:01bd9628489528cc304263ed316eae1216eb558a39a0af4303d2e6eaf7d1f8f7',1.79823709947199535368e+09);
CREATE TABLE blobs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	digest TEXT, 
	bytes BIGINT NOT NULL, 
	state TEXT NOT NULL, 
	touched_at DOUBLE NOT NULL, 
	CONSTRAINT blobs_state_is_known CHECK (state IN ('writing', 'complete', 'damaged', 'deleting')), 
	CONSTRAINT blobs_whole_has_digest CHECK ((digest IS NOT NULL) = (state IN ('complete', 'damaged'))), 
	CONSTRAINT blobs_digest_unique UNIQUE (digest)
);
INSERT INTO "blobs" VALUES(1,'blake3:673084474f267212efa1ff16c8485a6139945b8fe47c1531e0c476862f94153b',91,'complete',1.79823709824701690679e+09);
INSERT INTO "blobs" VALUES(2,'blake3:5b153bda63ced8339cb24d675b1e081237d28a27563880c871476d6efd495599',13,'complete',1.79823709843900942807e+09);
INSERT INTO "blobs" VALUES(3,'blake3:34c6f26811b63f3abb3b290a128b77b60708a66151c1c4b31a51a19ced157153',91,'complete',1.79823709851601576804e+09);
INSERT INTO "blobs" VALUES(4,'blake3:f2d79b455a2076a6e9b3f297542eed5bc60f398733cbb84dfe810339a0b6363d',13,'complete',1.79823709860899448391e+09);
INSERT INTO "blobs" VALUES(5,'blake3:b9a17dafa5d44ea8ae3cd07f638a4e572465da823ba373f07d47f68031de6dbc',13,'complete',1.79823709882601213451e+09);
INSERT INTO "blobs" VALUES(6,'blake3:fa1a1bdfad4b58afb753b3daa839291129545e8ad07b3bf8688abae0bb5ec37c',94,'complete',1.79823709896799468991e+09);
INSERT INTO "blobs" VALUES(7,'blake3:25944bfc6586d8535f282f6238fadbd54553027d352fd492e0bd61bdcd95dd83',13,'complete',1.79823709903900623321e+09);
INSERT INTO "blobs" VALUES(8,'blake3:775cf1870fc2822f406024309706ddde4443bbf6de34f60d9f01888974c4518a',91,'complete',1.79823709907501482962e+09);
INSERT INTO "blobs" VALUES(9,'blake3:d19560563c88c5f7cc22f996f25ee96dc4624621adcea86cdd826c44d428e940',90,'complete',1.79823709917499423025e+09);
INSERT INTO "blobs" VALUES(10,'blake3:f0ab8ab54c5a530a89c98d0e508bbfbfd23a4992a205e91e7ec6099255a33cb7',90,'complete',1.7982370992670073509e+09);
INSERT INTO "blobs" VALUES(11,'blake3:f8e731a8c6a99db0f4a151b9f07b503b108d8fb84576900e49d398a1783c0c25',90,'complete',1798237099.39);
INSERT INTO "blobs" VALUES(12,'blake3:b5876bd3bb0ca92fbc749d28e498746dde45b36831e14235ceb64806a7700b53',90,'complete',1.79823709946600055692e+09);
CREATE TABLE builds (
	recipe_id INTEGER NOT NULL, 
	toolchain TEXT NOT NULL, 
	platform TEXT NOT NULL, 
	gpu_arch TEXT NOT NULL, 
	build_key TEXT NOT NULL, 
	CONSTRAINT builds_pk PRIMARY KEY (recipe_id, toolchain, platform, gpu_arch), 
	CONSTRAINT builds_recipe_id_fk FOREIGN KEY(recipe_id) REFERENCES recipes (id) ON DELETE CASCADE
);
INSERT INTO "builds" VALUES(1,'tensorrt-rtx-1.6.1.120','x86_64','portable','blake3:716848d1d6179f866917cfe24a0ff062f928d2f4240abf9d37759195acea9759');
INSERT INTO "builds" VALUES(2,'tensorrt-rtx-1.6.1.120','x86_64','portable','blake3:b838295185ad5684040a565f43d89da081b228f18c23b5cd42d2320fee300608');
INSERT INTO "builds" VALUES(2,'tensorrt-rtx-1.7.1.116','x86_64','portable','blake3:a0f3d64fbe5b01f775b8638e3fbe0ddbae30bd61bf4b9d9f034181c222480919');
INSERT INTO "builds" VALUES(3,'tensorrt-rtx-1.7.1.116','x86_64','portable','blake3:04cb6870243f64f17f5c8ce73a3869a7fbd7bf870b7e2f215ba4e8cfccc9d631');
CREATE TABLE chunks (
	blob_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	checksum BLOB NOT NULL, 
	data BLOB NOT NULL, 
	CONSTRAINT chunks_pk PRIMARY KEY (blob_id, number), 
	CONSTRAINT chunks_blob_id_fk FOREIGN KEY(blob_id) REFERENCES blobs (id) ON DELETE CASCADE
);
INSERT INTO "chunks" VALUES(1,0,X'A7E5993C7918FFB4CF2F73D52CFCFAB5',X'3C69725F76657273696F6E3A2031302C206F707365745F696D706F72743A205B22223A2031385D3E20672028666C6F61745B4E2C325D207829203D3E2028666C6F61745B4E2C325D207929207B2079203D2052656C75287829207D');
INSERT INTO "chunks" VALUES(2,0,X'441C7C8D57DD16BE02A91595C882464A',X'706C616E206F66206A6F622031');
INSERT INTO "chunks" VALUES(3,0,X'134830A9077C392F595CF509DC17FBDB',X'3C69725F76657273696F6E3A2031302C206F707365745F696D706F72743A205B22223A2031385D3E20672028666C6F61745B4E2C325D207829203D3E2028666C6F61745B4E2C325D207929207B2079203D2054616E68287829207D');
INSERT INTO "chunks" VALUES(4,0,X'E2C1A0922C26D235B70C327D9E178B7F',X'706C616E206F66206A6F622032');
INSERT INTO "chunks" VALUES(5,0,X'F4ECAA72306E85D232D7B1F0C567FD61',X'706C616E206F66206A6F622033');
INSERT INTO "chunks" VALUES(6,0,X'654BEC2583D7ED629BFFBB46A4C21028',X'3C69725F76657273696F6E3A2031302C206F707365745F696D706F72743A205B22223A2031385D3E20672028666C6F61745B4E2C325D207829203D3E2028666C6F61745B4E2C325D207929207B2079203D205369676D6F6964287829207D');
INSERT INTO "chunks" VALUES(7,0,X'583D395CC7C6C5543F1C9B2FD906BADF',X'706C616E206F66206A6F622034');
INSERT INTO "chunks" VALUES(8,0,X'298814C0D36093A8E9D53611CBF7A268',X'3C69725F76657273696F6E3A2031302C206F707365745F696D706F72743A205B22223A2031385D3E20672028666C6F61745B4E2C325D207829203D3E2028666C6F61745B4E2C325D207929207B2079203D2057617270287829207D');
INSERT INTO "chunks" VALUES(9,0,X'7168BBAEBD75EAC85256E741829D0E07',X'3C69725F76657273696F6E3A2031302C206F707365745F696D706F72743A205B22223A2031385D3E20672028666C6F61745B4E2C325D207829203D3E2028666C6F61745B4E2C325D207929207B2079203D20457870287829207D');
INSERT INTO "chunks" VALUES(10,0,X'BC3B5FBF0C4B07272C3C78E01808309D',X'3C69725F76657273696F6E3A2031302C206F707365745F696D706F72743A205B22223A2031385D3E20672028666C6F61745B4E2C325D207829203D3E2028666C6F61745B4E2C325D207929207B2079203D20416273287829207D');
INSERT INTO "chunks" VALUES(11,0,X'9A426542F4A64BCB427B85CAC09AC830',X'3C69725F76657273696F6E3A2031302C206F707365745F696D706F72743A205B22223A2031385D3E20672028666C6F61745B4E2C325D207829203D3E2028666C6F61745B4E2C325D207929207B2079203D204E6567287829207D');
INSERT INTO "chunks" VALUES(12,0,X'5C016890D0BCC4313BB8E2B8E229F523',X'3C69725F76657273696F6E3A2031302C206F707365745F696D706F72743A205B22223A2031385D3E20672028666C6F61745B4E2C325D207829203D3E2028666C6F61745B4E2C325D207929207B2079203D2053696E287829207D');
CREATE TABLE diagnostics (
	job_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	severity TEXT NOT NULL, 
	code TEXT NOT NULL, 
	op TEXT, 
	node TEXT, 
	message TEXT NOT NULL, 
	hint TEXT NOT NULL, 
	CONSTRAINT diagnostics_pk PRIMARY KEY (job_id, number), 
	CONSTRAINT diagnostics_job_id_fk FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
INSERT INTO "diagnostics" VALUES(5,0,'error','unknown-op','Warp','warp_0','No importer knows this operator.','Export it another way.');
CREATE TABLE engines (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	build_key TEXT NOT NULL, 
	is_current BOOLEAN NOT NULL, 
	digest TEXT NOT NULL, 
	bytes BIGINT NOT NULL, 
	toolchain TEXT NOT NULL, 
	platform TEXT NOT NULL, 
	gpu_arch TEXT NOT NULL, 
	importer TEXT NOT NULL, 
	importer_version INTEGER, 
	inputs JSON NOT NULL, 
	outputs JSON NOT NULL, 
	warnings JSON NOT NULL, 
	verified TEXT NOT NULL, 
	verify_key TEXT, 
	verification JSON NOT NULL, 
	build_seconds DOUBLE NOT NULL, 
	peak_memory BIGINT NOT NULL, 
	built_by INTEGER NOT NULL, 
	created_at DOUBLE NOT NULL, 
	CONSTRAINT engines_verified_is_known CHECK (verified IN ('gpu', 'cpu', 'no')), 
	CONSTRAINT engines_digest_fk FOREIGN KEY(digest) REFERENCES blobs (digest)
);
INSERT INTO "engines" VALUES(1,'blake3:716848d1d6179f866917cfe24a0ff062f928d2f4240abf9d37759195acea9759',1,'blake3:5b153bda63ced8339cb24d675b1e081237d28a27563880c871476d6efd495599',13,'tensorrt-rtx-1.6.1.120','x86_64','portable','builtin',1,'[{"name": "x", "type": "float32", "shape": [-1, 2], "profiles": [{"min": [1, 2], "opt": [2, 2], "max": [4, 2]}]}]','[{"name": "y", "type": "float32", "shape": [-1, 2]}]','[]','no',NULL,'{}',1.0,1,1,1.79823709845598793031e+09);
INSERT INTO "engines" VALUES(2,'blake3:b838295185ad5684040a565f43d89da081b228f18c23b5cd42d2320fee300608',1,'blake3:f2d79b455a2076a6e9b3f297542eed5bc60f398733cbb84dfe810339a0b6363d',13,'tensorrt-rtx-1.6.1.120','x86_64','portable','builtin',1,'[{"name": "x", "type": "float32", "shape": [-1, 2], "profiles": [{"min": [1, 2], "opt": [2, 2], "max": [4, 2]}]}]','[{"name": "y", "type": "float32", "shape": [-1, 2]}]','[]','no',NULL,'{}',1.0,1,2,1.79823709861901259417e+09);
INSERT INTO "engines" VALUES(3,'blake3:a0f3d64fbe5b01f775b8638e3fbe0ddbae30bd61bf4b9d9f034181c222480919',1,'blake3:b9a17dafa5d44ea8ae3cd07f638a4e572465da823ba373f07d47f68031de6dbc',13,'tensorrt-rtx-1.7.1.116','x86_64','portable','builtin',1,'[{"name": "x", "type": "float32", "shape": [-1, 2], "profiles": [{"min": [1, 2], "opt": [2, 2], "max": [4, 2]}]}]','[{"name": "y", "type": "float32", "shape": [-1, 2]}]','[]','no',NULL,'{}',1.0,1,3,1.79823709884198451036e+09);
INSERT INTO "engines" VALUES(4,'blake3:04cb6870243f64f17f5c8ce73a3869a7fbd7bf870b7e2f215ba4e8cfccc9d631',1,'blake3:25944bfc6586d8535f282f6238fadbd54553027d352fd492e0bd61bdcd95dd83',13,'tensorrt-rtx-1.7.1.116','x86_64','portable','builtin',1,'[{"name": "x", "type": "float32", "shape": [-1, 2], "profiles": [{"min": [1, 2], "opt": [2, 2], "max": [4, 2]}]}]','[{"name": "y", "type": "float32", "shape": [-1, 2]}]','[]','no',NULL,'{}',1.0,1,4,1.79823709905300736433e+09);
CREATE TABLE events (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	action TEXT NOT NULL, 
	actor TEXT NOT NULL, 
	rollout_id INTEGER, 
	name TEXT, 
	revision INTEGER, 
	at DOUBLE NOT NULL, 
	CONSTRAINT events_rollout_id_fk FOREIGN KEY(rollout_id) REFERENCES rollouts (id)
);
INSERT INTO "events" VALUES(1,'rebuild','user@host',1,NULL,NULL,1.79823709865598678589e+09);
INSERT INTO "events" VALUES(2,'promote','user@host',1,NULL,NULL,1.79823709892200827601e+09);
INSERT INTO "events" VALUES(3,'retire','user@host',NULL,'dropped',NULL,1.79823709935499715805e+09);
CREATE TABLE jobs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	batch_id INTEGER NOT NULL, 
	rollout_id INTEGER, 
	name TEXT NOT NULL, 
	recipe_id INTEGER, 
	options JSON NOT NULL, 
	wanted_toolchain TEXT, 
	wanted_arch TEXT, 
	wanted_platform TEXT, 
	verify_key TEXT, 
	force BOOLEAN NOT NULL, 
	serves BOOLEAN NOT NULL, 
	staged BOOLEAN NOT NULL, 
	priority INTEGER NOT NULL, 
	toolchain TEXT, 
	platform TEXT, 
	gpu_arch TEXT, 
	queue TEXT, 
	build_key TEXT, 
	lane INTEGER NOT NULL, 
	turn BIGINT NOT NULL, 
	withheld BOOLEAN NOT NULL, 
	not_before DOUBLE NOT NULL, 
	published_at DOUBLE, 
	state TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	excused INTEGER NOT NULL, 
	crashes INTEGER NOT NULL, 
	losses INTEGER NOT NULL, 
	worker_id INTEGER, 
	lease_until DOUBLE, 
	phase TEXT, 
	engine_id INTEGER, 
	cached BOOLEAN NOT NULL, 
	failure TEXT, 
	error TEXT, 
	unchecked INTEGER NOT NULL, 
	created_at DOUBLE NOT NULL, 
	started_at DOUBLE, 
	finished_at DOUBLE, 
	CONSTRAINT jobs_state_is_known CHECK (state IN ('queued', 'running', 'succeeded', 'unsupported', 'failed', 'cancelled')), 
	CONSTRAINT jobs_priority_in_range CHECK (priority BETWEEN 0 AND 9), 
	CONSTRAINT jobs_success_has_engine CHECK ((state = 'succeeded') = (engine_id IS NOT NULL)), 
	CONSTRAINT jobs_running_has_lease CHECK ((state = 'running') = (lease_until IS NOT NULL)), 
	CONSTRAINT jobs_finished_has_time CHECK ((state IN ('queued', 'running')) = (finished_at IS NULL)), 
	CONSTRAINT jobs_built_has_key CHECK (state NOT IN ('running', 'succeeded') OR build_key IS NOT NULL), 
	CONSTRAINT jobs_key_has_queue CHECK ((queue IS NULL) = (build_key IS NULL)), 
	CONSTRAINT jobs_have_recipe CHECK (recipe_id IS NOT NULL OR state = 'failed'), 
	CONSTRAINT jobs_batch_id_fk FOREIGN KEY(batch_id) REFERENCES batches (id), 
	CONSTRAINT jobs_recipe_id_fk FOREIGN KEY(recipe_id) REFERENCES recipes (id), 
	CONSTRAINT jobs_engine_id_fk FOREIGN KEY(engine_id) REFERENCES engines (id)
);
INSERT INTO "jobs" VALUES(1,1,NULL,'ranker',1,'{"precision": "fp16", "profiles": [{"x": {"max": [4, 2], "min": [1, 2], "opt": [2, 2]}}]}',NULL,NULL,NULL,NULL,0,1,0,5,'tensorrt-rtx-1.6.1.120','x86_64','portable','tensorrt-rtx-1.6.1.120/x86_64/portable','blake3:716848d1d6179f866917cfe24a0ff062f928d2f4240abf9d37759195acea9759',4,0,0,0.0,NULL,'succeeded',1,0,0,0,1,NULL,NULL,1,0,NULL,NULL,0,1.7982370983329951763e+09,1.79823709841499042513e+09,1.7982370984600112438e+09);
INSERT INTO "jobs" VALUES(2,2,NULL,'ranker',2,'{"precision": "fp16", "profiles": [{"x": {"max": [4, 2], "min": [1, 2], "opt": [2, 2]}}]}',NULL,NULL,NULL,NULL,0,1,0,5,'tensorrt-rtx-1.6.1.120','x86_64','portable','tensorrt-rtx-1.6.1.120/x86_64/portable','blake3:b838295185ad5684040a565f43d89da081b228f18c23b5cd42d2320fee300608',4,0,0,0.0,NULL,'succeeded',1,0,0,0,1,NULL,NULL,2,0,NULL,NULL,0,1.79823709855801916121e+09,1.79823709858300399781e+09,1.79823709862001848225e+09);
INSERT INTO "jobs" VALUES(3,3,1,'ranker',2,'{"precision": "fp16", "profiles": [{"x": {"max": [4, 2], "min": [1, 2], "opt": [2, 2]}}]}','tensorrt-rtx-1.7.1.116','portable','x86_64',NULL,0,0,0,5,'tensorrt-rtx-1.7.1.116','x86_64','portable','tensorrt-rtx-1.7.1.116/x86_64/portable','blake3:a0f3d64fbe5b01f775b8638e3fbe0ddbae30bd61bf4b9d9f034181c222480919',14,0,0,0.0,NULL,'succeeded',1,0,0,0,1,NULL,NULL,3,0,NULL,NULL,0,1.79823709870000171661e+09,1.79823709879599809647e+09,1.79823709884299039836e+09);
INSERT INTO "jobs" VALUES(4,4,NULL,'ranker',3,'{"precision": "fp16", "profiles": [{"x": {"max": [4, 2], "min": [1, 2], "opt": [2, 2]}}]}',NULL,NULL,NULL,NULL,0,0,0,5,'tensorrt-rtx-1.7.1.116','x86_64','portable','tensorrt-rtx-1.7.1.116/x86_64/portable','blake3:04cb6870243f64f17f5c8ce73a3869a7fbd7bf870b7e2f215ba4e8cfccc9d631',4,0,0,0.0,NULL,'succeeded',1,0,0,0,1,NULL,NULL,4,0,NULL,NULL,0,1.79823709899800872804e+09,1.79823709901901030543e+09,1.79823709905401325228e+09);
INSERT INTO "jobs" VALUES(5,5,NULL,'détecteur',4,'{"precision": "fp16", "profiles": [{"x": {"max": [4, 2], "min": [1, 2], "opt": [2, 2]}}]}',NULL,NULL,NULL,NULL,0,1,0,5,'tensorrt-rtx-1.7.1.116','x86_64','portable','tensorrt-rtx-1.7.1.116/x86_64/portable','blake3:94a6a0caf4cbfc96ae4c2b6e2cfdea97423d061381a6b190661ac846e9018330',4,0,0,0.0,NULL,'unsupported',1,0,0,0,1,NULL,NULL,NULL,0,'model','No importer knows this operator.',0,1.79823709909999966617e+09,1.79823709912900781635e+09,1.7982370991459860802e+09);
INSERT INTO "jobs" VALUES(6,6,NULL,'slow',5,'{"precision": "fp16", "profiles": [{"x": {"max": [4, 2], "min": [1, 2], "opt": [2, 2]}}]}',NULL,NULL,NULL,NULL,0,1,0,5,'tensorrt-rtx-1.7.1.116','x86_64','portable','tensorrt-rtx-1.7.1.116/x86_64/portable','blake3:e31b6ba518c261db5054cf653aab1e6b5d90998b336e5989d95af74fb8101224',4,0,0,0.0,NULL,'failed',1,0,0,0,1,NULL,NULL,NULL,0,'timeout','It ran out of time.',0,1.79823709920199060444e+09,1.79823709922701573376e+09,1.79823709924298810961e+09);
INSERT INTO "jobs" VALUES(7,7,NULL,'dropped',6,'{"precision": "fp16", "profiles": [{"x": {"max": [4, 2], "min": [1, 2], "opt": [2, 2]}}]}',NULL,NULL,NULL,NULL,0,1,0,5,'tensorrt-rtx-1.7.1.116','x86_64','portable','tensorrt-rtx-1.7.1.116/x86_64/portable','blake3:c7646c07721a1c267fa29e4facb846d96347b6b3e62e2afcee4b995fa3ccc1a3',4,0,0,0.0,NULL,'cancelled',0,0,0,0,NULL,NULL,NULL,NULL,0,NULL,NULL,0,1.79823709929698109626e+09,NULL,1.79823709932200622558e+09);
INSERT INTO "jobs" VALUES(8,8,NULL,'running',7,'{"precision": "fp16", "profiles": [{"x": {"max": [4, 2], "min": [1, 2], "opt": [2, 2]}}]}',NULL,NULL,NULL,NULL,0,1,0,5,'tensorrt-rtx-1.7.1.116','x86_64','portable','tensorrt-rtx-1.7.1.116/x86_64/portable','blake3:ab6e5a72d3ff5e58cc996fe121389ff6539ee58aab7c451b0f2032899247546c',4,0,0,0.0,NULL,'running',1,0,0,0,1,1.79823709943498086932e+09,'starting',NULL,0,NULL,NULL,0,1.79823709941200757028e+09,1.79823709943498086932e+09,NULL);
INSERT INTO "jobs" VALUES(9,9,NULL,'queued',8,'{"precision": "fp16", "profiles": [{"x": {"max": [4, 2], "min": [1, 2], "opt": [2, 2]}}]}',NULL,NULL,NULL,NULL,0,1,0,5,'tensorrt-rtx-1.7.1.116','x86_64','portable','tensorrt-rtx-1.7.1.116/x86_64/portable','blake3:b95f878827926b375545851b10590bd4a50c9f0bf1653ac1f803f1a4ad9673c6',4,0,0,0.0,NULL,'queued',0,0,0,0,NULL,NULL,NULL,NULL,0,NULL,NULL,0,1.7982370994890139103e+09,NULL,NULL);
CREATE TABLE logs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	job_id INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	text TEXT NOT NULL, 
	CONSTRAINT logs_job_id_fk FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
INSERT INTO "logs" VALUES(1,1,1,'The log of job 1.
');
INSERT INTO "logs" VALUES(2,2,1,'The log of job 2.
');
INSERT INTO "logs" VALUES(3,3,1,'The log of job 3.
');
INSERT INTO "logs" VALUES(4,4,1,'The log of job 4.
');
CREATE TABLE model_files (
	model_digest TEXT NOT NULL, 
	path TEXT NOT NULL, 
	blob_digest TEXT NOT NULL, 
	CONSTRAINT model_files_pk PRIMARY KEY (model_digest, path), 
	CONSTRAINT model_files_model_digest_fk FOREIGN KEY(model_digest) REFERENCES models (digest) ON DELETE CASCADE, 
	CONSTRAINT model_files_blob_digest_fk FOREIGN KEY(blob_digest) REFERENCES blobs (digest)
);
INSERT INTO "model_files" VALUES('blake3:925281cb9eda2a5b98746a4a3ea591f788d20d91d85b7bcdee51de76930a6bb9','model.onnxtxt','blake3:673084474f267212efa1ff16c8485a6139945b8fe47c1531e0c476862f94153b');
INSERT INTO "model_files" VALUES('blake3:4f8b56cf5aed1f76e40c9e809e5c95b2598ae4db54700155976b89d44e66a269','model.onnxtxt','blake3:34c6f26811b63f3abb3b290a128b77b60708a66151c1c4b31a51a19ced157153');
INSERT INTO "model_files" VALUES('blake3:31ad89bb93a524c2cc4f71a65dee2a486fec6f3628100204573f366e9447bfee','model.onnxtxt','blake3:fa1a1bdfad4b58afb753b3daa839291129545e8ad07b3bf8688abae0bb5ec37c');
INSERT INTO "model_files" VALUES('blake3:ccfdc2e44044deffcc3731bdbd42fc8c8fd2e48ed7cbfbe2010f95f0b0f26005','model.onnxtxt','blake3:775cf1870fc2822f406024309706ddde4443bbf6de34f60d9f01888974c4518a');
INSERT INTO "model_files" VALUES('blake3:5cf8c83614f363deb6ea8d5fe1b23ba31bcbd08c7f892a8a1ddf22492c16b958','model.onnxtxt','blake3:d19560563c88c5f7cc22f996f25ee96dc4624621adcea86cdd826c44d428e940');
INSERT INTO "model_files" VALUES('blake3:7e90268f5fa1c437509368ca8d7f488f3154b7bd495870b3ffa31673e0c27a1f','model.onnxtxt','blake3:f0ab8ab54c5a530a89c98d0e508bbfbfd23a4992a205e91e7ec6099255a33cb7');
INSERT INTO "model_files" VALUES('blake3:6c02c09adc131ba9fc892fd4f0fb25b831accfd4c2d053daae63e7b5700d5310','model.onnxtxt','blake3:f8e731a8c6a99db0f4a151b9f07b503b108d8fb84576900e49d398a1783c0c25');
INSERT INTO "model_files" VALUES('blake3:92cdf01f09b9abaced8b997953f0806cde62bc72d05ef7bc385becd4c813dd53','model.onnxtxt','blake3:b5876bd3bb0ca92fbc749d28e498746dde45b36831e14235ceb64806a7700b53');
CREATE TABLE models (
	digest TEXT NOT NULL, 
	main_file TEXT NOT NULL, 
	bytes BIGINT NOT NULL, 
	operators JSON, 
	created_at DOUBLE NOT NULL, 
	CONSTRAINT models_pk PRIMARY KEY (digest)
);
INSERT INTO "models" VALUES('blake3:925281cb9eda2a5b98746a4a3ea591f788d20d91d85b7bcdee51de76930a6bb9','model.onnxtxt',91,NULL,1.79823709828399133682e+09);
INSERT INTO "models" VALUES('blake3:4f8b56cf5aed1f76e40c9e809e5c95b2598ae4db54700155976b89d44e66a269','model.onnxtxt',91,NULL,1.79823709854200625415e+09);
INSERT INTO "models" VALUES('blake3:31ad89bb93a524c2cc4f71a65dee2a486fec6f3628100204573f366e9447bfee','model.onnxtxt',94,NULL,1.79823709898799061774e+09);
INSERT INTO "models" VALUES('blake3:ccfdc2e44044deffcc3731bdbd42fc8c8fd2e48ed7cbfbe2010f95f0b0f26005','model.onnxtxt',91,NULL,1.79823709908998155592e+09);
INSERT INTO "models" VALUES('blake3:5cf8c83614f363deb6ea8d5fe1b23ba31bcbd08c7f892a8a1ddf22492c16b958','model.onnxtxt',90,NULL,1.79823709919499015808e+09);
INSERT INTO "models" VALUES('blake3:7e90268f5fa1c437509368ca8d7f488f3154b7bd495870b3ffa31673e0c27a1f','model.onnxtxt',90,NULL,1.79823709928201436996e+09);
INSERT INTO "models" VALUES('blake3:6c02c09adc131ba9fc892fd4f0fb25b831accfd4c2d053daae63e7b5700d5310','model.onnxtxt',90,NULL,1.79823709940400123597e+09);
INSERT INTO "models" VALUES('blake3:92cdf01f09b9abaced8b997953f0806cde62bc72d05ef7bc385becd4c813dd53','model.onnxtxt',90,NULL,1.7982370994789958e+09);
CREATE TABLE names (
	name TEXT NOT NULL, 
	latest_revision INTEGER NOT NULL, 
	served_revision INTEGER, 
	previous_revision INTEGER, 
	chosen_at DOUBLE NOT NULL, 
	retired_at DOUBLE, 
	CONSTRAINT names_pk PRIMARY KEY (name), 
	CONSTRAINT names_serve_a_revision CHECK (served_revision BETWEEN 1 AND latest_revision), 
	CONSTRAINT names_previous_differs CHECK (previous_revision <> served_revision)
);
INSERT INTO "names" VALUES('ranker',3,2,1,1.79823709855801916121e+09,NULL);
INSERT INTO "names" VALUES('détecteur',1,NULL,NULL,0.0,NULL);
INSERT INTO "names" VALUES('slow',1,NULL,NULL,0.0,NULL);
INSERT INTO "names" VALUES('dropped',1,NULL,NULL,0.0,1.79823709935399150849e+09);
INSERT INTO "names" VALUES('running',1,NULL,NULL,0.0,NULL);
INSERT INTO "names" VALUES('queued',1,NULL,NULL,0.0,NULL);
CREATE TABLE offers (
	worker_id INTEGER NOT NULL, 
	queue TEXT NOT NULL, 
	gpu_arch TEXT NOT NULL, 
	plugins JSON NOT NULL, 
	slots INTEGER NOT NULL, 
	CONSTRAINT offers_pk PRIMARY KEY (worker_id, queue), 
	CONSTRAINT offers_worker_id_fk FOREIGN KEY(worker_id) REFERENCES workers (id) ON DELETE CASCADE
);
INSERT INTO "offers" VALUES(1,'tensorrt-rtx-1.6.1.120/x86_64/portable','portable','{}',1);
INSERT INTO "offers" VALUES(2,'tensorrt-rtx-1.7.1.116/x86_64/portable','portable','{}',1);
CREATE TABLE platforms (
	name TEXT NOT NULL, 
	current_toolchain TEXT NOT NULL, 
	CONSTRAINT platforms_pk PRIMARY KEY (name)
);
INSERT INTO "platforms" VALUES('x86_64','tensorrt-rtx-1.7.1.116');
CREATE TABLE recipe_files (
	recipe_id INTEGER NOT NULL, 
	blob_digest TEXT NOT NULL, 
	CONSTRAINT recipe_files_pk PRIMARY KEY (recipe_id, blob_digest), 
	CONSTRAINT recipe_files_recipe_id_fk FOREIGN KEY(recipe_id) REFERENCES recipes (id) ON DELETE CASCADE, 
	CONSTRAINT recipe_files_blob_digest_fk FOREIGN KEY(blob_digest) REFERENCES blobs (digest)
);
CREATE TABLE recipes (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	name TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	model_digest TEXT NOT NULL, 
	options JSON NOT NULL, 
	digest TEXT NOT NULL, 
	held BOOLEAN NOT NULL, 
	only_toolchain TEXT, 
	stands_in_for INTEGER, 
	created_at DOUBLE NOT NULL, 
	CONSTRAINT recipes_name_revision_unique UNIQUE (name, revision), 
	CONSTRAINT recipes_stand_in_on_a_toolchain CHECK ((only_toolchain IS NULL) = (stands_in_for IS NULL)), 
	CONSTRAINT recipes_name_fk FOREIGN KEY(name) REFERENCES names (name), 
	CONSTRAINT recipes_model_digest_fk FOREIGN KEY(model_digest) REFERENCES models (digest)
);
INSERT INTO "recipes" VALUES(1,'ranker',1,'blake3:925281cb9eda2a5b98746a4a3ea591f788d20d91d85b7bcdee51de76930a6bb9','{"precision": "fp16", "profiles": [{"x": {"max": [4, 2], "min": [1, 2], "opt": [2, 2]}}]}','blake3:42dd320ab84a9a9d2e5a5173e757f5e081ba5b8666a4942f51da5a623d0a77f7',0,NULL,NULL,1.7982370983059988022e+09);
INSERT INTO "recipes" VALUES(2,'ranker',2,'blake3:4f8b56cf5aed1f76e40c9e809e5c95b2598ae4db54700155976b89d44e66a269','{"precision": "fp16", "profiles": [{"x": {"max": [4, 2], "min": [1, 2], "opt": [2, 2]}}]}','blake3:dfa9b07d408da63724a43841417643b7d4a2b781a79932f11b4c8adc41b17c3d',0,NULL,NULL,1.79823709854401803014e+09);
INSERT INTO "recipes" VALUES(3,'ranker',3,'blake3:31ad89bb93a524c2cc4f71a65dee2a486fec6f3628100204573f366e9447bfee','{"precision": "fp16", "profiles": [{"x": {"max": [4, 2], "min": [1, 2], "opt": [2, 2]}}]}','blake3:7f59f336de7193970055090302ec34299a54adfcc08ea7ff41d7759292ff41cb',1,NULL,NULL,1.79823709899201393124e+09);
INSERT INTO "recipes" VALUES(4,'détecteur',1,'blake3:ccfdc2e44044deffcc3731bdbd42fc8c8fd2e48ed7cbfbe2010f95f0b0f26005','{"precision": "fp16", "profiles": [{"x": {"max": [4, 2], "min": [1, 2], "opt": [2, 2]}}]}','blake3:20966aa12eb2f6ee0e7cb2c1e58fab5b61b7903b179b48fd79419e33b546ca9a',0,NULL,NULL,1.79823709909698224067e+09);
INSERT INTO "recipes" VALUES(5,'slow',1,'blake3:5cf8c83614f363deb6ea8d5fe1b23ba31bcbd08c7f892a8a1ddf22492c16b958','{"precision": "fp16", "profiles": [{"x": {"max": [4, 2], "min": [1, 2], "opt": [2, 2]}}]}','blake3:8d96c8d02e80089a044378e1d85dc6063489e82389446b46d0f869e53cce6891',0,NULL,NULL,1.79823709919700169563e+09);
INSERT INTO "recipes" VALUES(6,'dropped',1,'blake3:7e90268f5fa1c437509368ca8d7f488f3154b7bd495870b3ffa31673e0c27a1f','{"precision": "fp16", "profiles": [{"x": {"max": [4, 2], "min": [1, 2], "opt": [2, 2]}}]}','blake3:7fa57c966c0b9f2282267d11e9adf679a855ae9156831f4321607945f6d4ee72',0,NULL,NULL,1.7982370992899804115e+09);
INSERT INTO "recipes" VALUES(7,'running',1,'blake3:6c02c09adc131ba9fc892fd4f0fb25b831accfd4c2d053daae63e7b5700d5310','{"precision": "fp16", "profiles": [{"x": {"max": [4, 2], "min": [1, 2], "opt": [2, 2]}}]}','blake3:ce002fc6b724b46fddeabcf3d2494db7623c8101d0d4395d4a88e3c3e53a0a54',0,NULL,NULL,1.79823709940999603273e+09);
INSERT INTO "recipes" VALUES(8,'queued',1,'blake3:92cdf01f09b9abaced8b997953f0806cde62bc72d05ef7bc385becd4c813dd53','{"precision": "fp16", "profiles": [{"x": {"max": [4, 2], "min": [1, 2], "opt": [2, 2]}}]}','blake3:3a283b157e618d262b2a7a262f32acb007d517d0b6408c1ec7f679424faaddf5',0,NULL,NULL,1.79823709948000168799e+09);
CREATE TABLE rollout_items (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	rollout_id INTEGER NOT NULL, 
	recipe_id INTEGER NOT NULL, 
	gpu_arch TEXT NOT NULL, 
	job_id INTEGER NOT NULL, 
	old_state TEXT NOT NULL, 
	old_engine_id INTEGER, 
	CONSTRAINT rollout_items_rollout_id_recipe_id_gpu_arch_unique UNIQUE (rollout_id, recipe_id, gpu_arch), 
	CONSTRAINT rollout_items_old_state_is_known CHECK (old_state IN ('built', 'failed', 'building', 'none')), 
	CONSTRAINT rollout_items_built_has_engine CHECK ((old_state = 'built') = (old_engine_id IS NOT NULL)), 
	CONSTRAINT rollout_items_rollout_id_fk FOREIGN KEY(rollout_id) REFERENCES rollouts (id) ON DELETE CASCADE, 
	CONSTRAINT rollout_items_recipe_id_fk FOREIGN KEY(recipe_id) REFERENCES recipes (id), 
	CONSTRAINT rollout_items_job_id_fk FOREIGN KEY(job_id) REFERENCES jobs (id), 
	CONSTRAINT rollout_items_old_engine_id_fk FOREIGN KEY(old_engine_id) REFERENCES engines (id)
);
INSERT INTO "rollout_items" VALUES(1,1,2,'portable',3,'built',2);
CREATE TABLE rollouts (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	platform TEXT NOT NULL, 
	from_toolchain TEXT NOT NULL, 
	to_toolchain TEXT NOT NULL, 
	batch_id INTEGER NOT NULL, 
	patterns JSON NOT NULL, 
	canaries JSON NOT NULL, 
	max_slowdown DOUBLE NOT NULL, 
	state TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	closed_at DOUBLE, 
	CONSTRAINT rollouts_state_is_known CHECK (state IN ('canary', 'paused', 'building', 'promoted', 'rolled-back', 'aborted')), 
	CONSTRAINT rollouts_closed_has_time CHECK ((state IN ('canary', 'paused', 'building')) = (closed_at IS NULL)), 
	CONSTRAINT rollouts_batch_id_fk FOREIGN KEY(batch_id) REFERENCES batches (id)
);
INSERT INTO "rollouts" VALUES(1,'x86_64','tensorrt-rtx-1.6.1.120','tensorrt-rtx-1.7.1.116',3,'["*"]','[]',1.2,'promoted',1.79823709865401530271e+09,1.79823709892100238802e+09);
CREATE TABLE sessions (
	digest TEXT NOT NULL, 
	token_id INTEGER NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	CONSTRAINT sessions_pk PRIMARY KEY (digest), 
	CONSTRAINT sessions_token_id_fk FOREIGN KEY(token_id) REFERENCES tokens (id) ON DELETE CASCADE
);
CREATE TABLE timing_caches (
	"key" TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	CONSTRAINT timing_caches_pk PRIMARY KEY ("key", digest), 
	CONSTRAINT timing_caches_digest_fk FOREIGN KEY(digest) REFERENCES blobs (digest)
);
CREATE TABLE tokens (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	created_by TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	last_used_at DOUBLE, 
	revoked_at DOUBLE, 
	CONSTRAINT tokens_role_is_known CHECK (role IN ('read', 'submit', 'admin')), 
	CONSTRAINT tokens_digest_unique UNIQUE (digest)
);
INSERT INTO "tokens" VALUES(1,'ci','submit','blake3:44217c4532f1346ac7cc1353a355a427234f080e7c45b912bcbd8fa09899770b','user@host',1.79823709951601028436e+09,NULL,NULL);
CREATE TABLE toolchains (
	platform TEXT NOT NULL, 
	name TEXT NOT NULL, 
	first_seen_at DOUBLE NOT NULL, 
	CONSTRAINT toolchains_pk PRIMARY KEY (platform, name)
);
INSERT INTO "toolchains" VALUES('x86_64','tensorrt-rtx-1.6.1.120',1.79823709812301850323e+09);
INSERT INTO "toolchains" VALUES('x86_64','tensorrt-rtx-1.7.1.116',1.7982370981820001602e+09);
CREATE TABLE trtfarm_version (
	version_num VARCHAR(32) NOT NULL, 
	PRIMARY KEY (version_num)
);
INSERT INTO "trtfarm_version" VALUES('0003');
CREATE TABLE workers (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	host TEXT NOT NULL, 
	pid INTEGER NOT NULL, 
	release TEXT NOT NULL, 
	toolchain TEXT NOT NULL, 
	platform TEXT NOT NULL, 
	importer_version INTEGER NOT NULL, 
	gpu_archs JSON NOT NULL, 
	plugins JSON NOT NULL, 
	gpus JSON NOT NULL, 
	slots INTEGER NOT NULL, 
	batch_id INTEGER, 
	state TEXT NOT NULL, 
	started_at DOUBLE NOT NULL, 
	heartbeat_at DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	CONSTRAINT workers_state_is_known CHECK (state IN ('active', 'draining', 'stopped'))
);
INSERT INTO "workers" VALUES(1,'h',1,'0','tensorrt-rtx-1.6.1.120','x86_64',1,'["portable"]','{}','[]',1,NULL,'active',1.7982370981169834137e+09,1.7982370981169834137e+09,0.0);
INSERT INTO "workers" VALUES(2,'h',1,'0','tensorrt-rtx-1.7.1.116','x86_64',1,'["portable"]','{}','[]',1,NULL,'active',1.79823709818099451065e+09,1.79823709818099451065e+09,0.0);
CREATE INDEX workers_expires_at ON workers (expires_at);
CREATE UNIQUE INDEX tokens_one_valid_per_name ON tokens (name) WHERE revoked_at IS NULL;
CREATE INDEX offers_queue ON offers (queue);
CREATE INDEX model_files_blob_digest ON model_files (blob_digest);
CREATE INDEX recipes_model_digest ON recipes (model_digest);
CREATE INDEX engines_build_key ON engines (build_key);
CREATE UNIQUE INDEX engines_one_current_per_key ON engines (build_key) WHERE is_current;
CREATE INDEX engines_digest ON engines (digest);
CREATE UNIQUE INDEX rollouts_one_open ON rollouts (platform, to_toolchain) WHERE closed_at IS NULL;
CREATE INDEX recipe_files_blob_digest ON recipe_files (blob_digest);
CREATE INDEX builds_build_key ON builds (build_key);
CREATE INDEX jobs_by_name ON jobs (name, id);
CREATE INDEX jobs_by_rollout ON jobs (rollout_id) WHERE rollout_id IS NOT NULL;
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_queued_by_key ON jobs (build_key) WHERE state = 'queued';
CREATE INDEX jobs_by_engine ON jobs (engine_id) WHERE engine_id IS NOT NULL;
CREATE INDEX jobs_published ON jobs (queue, published_at) WHERE state = 'queued' AND published_at IS NOT NULL;
CREATE INDEX jobs_by_recipe ON jobs (recipe_id, batch_id);
CREATE INDEX jobs_by_batch ON jobs (batch_id, id);
CREATE INDEX jobs_by_batch_state ON jobs (batch_id, state, lane, turn);
CREATE INDEX jobs_by_finish ON jobs (finished_at) WHERE finished_at IS NOT NULL;
CREATE INDEX jobs_in_line ON jobs (queue, lane, turn, id) WHERE state = 'queued' AND NOT withheld;
CREATE UNIQUE INDEX jobs_one_running_per_key ON jobs (build_key) WHERE state = 'running';
CREATE INDEX events_rollout_id ON events (rollout_id);
CREATE INDEX events_name ON events (name);
CREATE UNIQUE INDEX attempts_one_success ON attempts (job_id) WHERE outcome = 'succeeded';
CREATE INDEX logs_by_job ON logs (job_id, id);
CREATE INDEX rollout_items_old_engine_id ON rollout_items (old_engine_id);
CREATE INDEX rollout_items_recipe_id ON rollout_items (recipe_id);
CREATE INDEX rollout_items_job_id ON rollout_items (job_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('workers',2);
INSERT INTO "sqlite_sequence" VALUES('blobs',12);
INSERT INTO "sqlite_sequence" VALUES('batches',9);
INSERT INTO "sqlite_sequence" VALUES('recipes',8);
INSERT INTO "sqlite_sequence" VALUES('jobs',9);
INSERT INTO "sqlite_sequence" VALUES('logs',4);
INSERT INTO "sqlite_sequence" VALUES('engines',4);
INSERT INTO "sqlite_sequence" VALUES('rollouts',1);
INSERT INTO "sqlite_sequence" VALUES('events',3);
INSERT INTO "sqlite_sequence" VALUES('rollout_items',1);
INSERT INTO "sqlite_sequence" VALUES('tokens',1);
COMMIT;
