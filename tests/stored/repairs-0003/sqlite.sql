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
INSERT INTO "attempts" VALUES(1,1,1,'h','succeeded',NULL,1.79832129492700242999e+09,1.79832129493899202342e+09);
INSERT INTO "attempts" VALUES(2,1,1,'h','succeeded',NULL,1.79832129496699428565e+09,1.79832129497298908232e+09);
INSERT INTO "attempts" VALUES(3,1,1,'h','succeeded',NULL,1.79832129499399065971e+09,1.79832129499998545651e+09);
INSERT INTO "attempts" VALUES(4,1,1,'h','succeeded',NULL,1.79832129502501034739e+09,1.79832129502999925611e+09);
INSERT INTO "attempts" VALUES(7,1,1,'h','model','It broke.',1.79832129511199450494e+09,1.79832129511899495126e+09);
INSERT INTO "attempts" VALUES(6,1,1,'h','succeeded',NULL,1.79832129512498974802e+09,1.79832129513001894947e+09);
INSERT INTO "attempts" VALUES(5,1,1,'h','succeeded',NULL,1.79832129513601350788e+09,1.79832129514200830464e+09);
INSERT INTO "attempts" VALUES(8,1,1,'h','succeeded',NULL,1.79832129518300580985e+09,1.79832129518900060653e+09);
INSERT INTO "attempts" VALUES(9,1,1,'h','succeeded',NULL,1.79832129523498725895e+09,1.79832129524001622196e+09);
INSERT INTO "attempts" VALUES(13,1,1,'h','succeeded',NULL,1.79832129529799222941e+09,1.79832129530298113822e+09);
INSERT INTO "attempts" VALUES(16,1,1,'h','succeeded',NULL,1.79832129534301304821e+09,1.79832129534900784497e+09);
INSERT INTO "attempts" VALUES(15,1,1,'h','succeeded',NULL,1.79832129535399675365e+09,1.79832129535999155046e+09);
INSERT INTO "attempts" VALUES(14,1,1,'h','succeeded',NULL,1.79832129536498045918e+09,1.79832129537000942227e+09);
INSERT INTO "attempts" VALUES(22,1,1,'h','succeeded',NULL,1.79832129547401213653e+09,1.7983212954800069332e+09);
CREATE TABLE batches (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	submitted_by TEXT, 
	idempotency_key TEXT, 
	request_digest TEXT, 
	created_at DOUBLE NOT NULL, 
	CONSTRAINT batches_idempotency_key_unique UNIQUE (idempotency_key)
);
INSERT INTO "batches" VALUES(1,'user@host',NULL,NULL,1.79832129489099383349e+09);
INSERT INTO "batches" VALUES(2,'user@host',NULL,NULL,1.79832129495399904248e+09);
INSERT INTO "batches" VALUES(3,'user@host',NULL,NULL,1.79832129497998952864e+09);
INSERT INTO "batches" VALUES(4,'user@host',NULL,NULL,1.79832129501000356677e+09);
INSERT INTO "batches" VALUES(5,'user@host',NULL,NULL,1798321295.05599);
INSERT INTO "batches" VALUES(6,'user@host',NULL,NULL,1.79832129522098588944e+09);
INSERT INTO "batches" VALUES(7,'user@host',NULL,NULL,1.79832129524601101872e+09);
INSERT INTO "batches" VALUES(8,'user@host',NULL,NULL,1.79832129532100558279e+09);
INSERT INTO "batches" VALUES(9,'user@host',NULL,NULL,1.79832129539998316768e+09);
INSERT INTO "batches" VALUES(10,'user@host',NULL,NULL,1.79832129541301870344e+09);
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
INSERT INTO "blobs" VALUES(1,'blake3:d79b5f7ee0e69d019d7afccda95c102df18eacb03887726799301021ab5447c6',5,'complete',1.79832129488001012801e+09);
INSERT INTO "blobs" VALUES(2,'blake3:5b153bda63ced8339cb24d675b1e081237d28a27563880c871476d6efd495599',13,'complete',1.79832129493001985549e+09);
INSERT INTO "blobs" VALUES(3,'blake3:65ced1e8b5b5673328490f4f60ac30042de1e43371df59dfcd6ebefaf08f6256',8,'complete',1.79832129495098137859e+09);
INSERT INTO "blobs" VALUES(4,'blake3:f2d79b455a2076a6e9b3f297542eed5bc60f398733cbb84dfe810339a0b6363d',13,'complete',1.79832129497001171111e+09);
INSERT INTO "blobs" VALUES(5,'blake3:9c9dd75e70180f908f3b7c46156553ba0833a0dcda3de44766dbfa2a942b0991',10,'complete',1.79832129497801804542e+09);
INSERT INTO "blobs" VALUES(6,'blake3:b9a17dafa5d44ea8ae3cd07f638a4e572465da823ba373f07d47f68031de6dbc',13,'complete',1.79832129499700808525e+09);
INSERT INTO "blobs" VALUES(7,'blake3:cd85637651ec7a557bddd61c5ddd1df21ad8bbbaf6c3c098482b3ed1c1014964',6,'complete',1.79832129500501441956e+09);
INSERT INTO "blobs" VALUES(8,'blake3:25944bfc6586d8535f282f6238fadbd54553027d352fd492e0bd61bdcd95dd83',13,'complete',1.79832129502698183061e+09);
INSERT INTO "blobs" VALUES(9,'blake3:7e8123b6a5064d30406b6c39c821de4dc5e70761a5a966e11185b58a0baef58b',13,'complete',1.79832129512700128557e+09);
INSERT INTO "blobs" VALUES(10,'blake3:6fd68c3dc2c1ce1c11fa6065a2f3f6719f4d5b1a445e9f2eebff468a292ca0cc',13,'complete',1.79832129513798499105e+09);
INSERT INTO "blobs" VALUES(11,'blake3:aa0672c6c30f6d2e881204f8e5bacc0772c11c7e39f4b2c0b217d0fd8ac6ba4b',6,'complete',1.79832129514599132536e+09);
INSERT INTO "blobs" VALUES(12,'blake3:ecc7ed586b9959f6d5402392c62013d50bd7423453ced296cdb18bc6d98a9e06',13,'complete',1.79832129518598318098e+09);
INSERT INTO "blobs" VALUES(13,'blake3:45331435e5e2252e56748b82aeab317af471f1e5de483ee15f404da43fcd8413',9,'complete',1.79832129521800875666e+09);
INSERT INTO "blobs" VALUES(14,'blake3:ea032730448b6f6e8afc1c52c9a0355069f2bc05c9b5263819b9640a2cc0f3fa',13,'complete',1.79832129523699879645e+09);
INSERT INTO "blobs" VALUES(15,'blake3:5b7b57b68e738b21fc8a5355dcbbcdbaaf224942cb69ea94835db93414fe8213',8,'complete',1.79832129526801848414e+09);
INSERT INTO "blobs" VALUES(16,'blake3:58b5bae7115813f7e2f60f12d031430d43f5b313729d0072780fe0ff19c449c7',14,'complete',1.79832129530000400545e+09);
INSERT INTO "blobs" VALUES(17,'blake3:932dab6e1f77bc6631d3da6841f72f5f473a06c84a4159c0619653ccb1418d32',14,'complete',1.79832129534599041934e+09);
INSERT INTO "blobs" VALUES(18,'blake3:f3e5f2035ddc7926845cdc84c5f857849033d0b5b704c55aa129fc45bfe09b78',14,'complete',1.7983212953570141792e+09);
INSERT INTO "blobs" VALUES(19,'blake3:2b4c16afe4c35bfd60831b9d8d62956858d840db09f2d94c1a4e6577a43c398b',14,'complete',1.79832129536699199682e+09);
INSERT INTO "blobs" VALUES(20,'blake3:42f1d0a285aebbec81c29b9e334aaa322f6f24ac7d5f14c3b89aa50a9bc7b2d1',5,'complete',1.79832129539700603482e+09);
INSERT INTO "blobs" VALUES(21,'blake3:3a21bc29ac93f9d8198c4c6ef72ac4aab596f5503c5374b40422caa3678a0a63',12,'complete',1.79832129543900942798e+09);
INSERT INTO "blobs" VALUES(22,'blake3:c688191f9a65608ab427516b32466285d24976ebb5fe5ac0b651e687b1284453',14,'complete',1.79832129547698950765e+09);
CREATE TABLE builds (
	recipe_id INTEGER NOT NULL, 
	toolchain TEXT NOT NULL, 
	platform TEXT NOT NULL, 
	gpu_arch TEXT NOT NULL, 
	build_key TEXT NOT NULL, 
	CONSTRAINT builds_pk PRIMARY KEY (recipe_id, toolchain, platform, gpu_arch), 
	CONSTRAINT builds_recipe_id_fk FOREIGN KEY(recipe_id) REFERENCES recipes (id) ON DELETE CASCADE
);
INSERT INTO "builds" VALUES(1,'tensorrt-rtx-1.6.1.120','x86_64','portable','blake3:618a1380d1a836be8d2af2cfb4fc55a3c3ad3883d0c02f0783a0a3632807c433');
INSERT INTO "builds" VALUES(2,'tensorrt-rtx-1.6.1.120','x86_64','portable','blake3:26795173c95941ce2f6fbd1555f11d9dad5fa9566bf153f2c49537576e4a5f25');
INSERT INTO "builds" VALUES(3,'tensorrt-rtx-1.6.1.120','x86_64','portable','blake3:1d5850adddc1218deb2a02d344648e5d1df5d9bb048baaa3e40f52c6389eac60');
INSERT INTO "builds" VALUES(4,'tensorrt-rtx-1.6.1.120','x86_64','portable','blake3:66ba6fca3513e2edfd67bf4f6975fb5bac2b91a8d47c58c6a2a8f1fcbef7e9f1');
INSERT INTO "builds" VALUES(1,'tensorrt-rtx-1.7.1.116','x86_64','portable','blake3:99b0f59a4f3192863181f1aa4e51b0ade8de4c700b9222926cb6712b3b2dde60');
INSERT INTO "builds" VALUES(3,'tensorrt-rtx-1.7.1.116','x86_64','portable','blake3:18ed0b315f2ce8fac1699bdcc4baab81bd5c83732acbc3fa0b1fc0cddd347c19');
INSERT INTO "builds" VALUES(5,'tensorrt-rtx-1.7.1.116','x86_64','portable','blake3:0750d1e46b2e0cd9c0742f823669611e87b628ccda6b9607c4a0683bf4fa06fb');
INSERT INTO "builds" VALUES(6,'tensorrt-rtx-1.7.1.116','x86_64','portable','blake3:ed050a83b419b421199d89182e2f7f7f47dc09c0c80069fc20b8b9accfa4957a');
INSERT INTO "builds" VALUES(7,'tensorrt-rtx-1.6.1.120','x86_64','portable','blake3:fa476c199baa0807208aa63c3c9a65b75c6266fc7cb2b114fd18b5379fd2cdc8');
INSERT INTO "builds" VALUES(10,'tensorrt-rtx-1.8.0.1','x86_64','portable','blake3:2664cc93b2e408fe97d5e9aff207dd91eb1cb5632f4714efe3a5faa29ba9e935');
CREATE TABLE chunks (
	blob_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	checksum BLOB NOT NULL, 
	data BLOB NOT NULL, 
	CONSTRAINT chunks_pk PRIMARY KEY (blob_id, number), 
	CONSTRAINT chunks_blob_id_fk FOREIGN KEY(blob_id) REFERENCES blobs (id) ON DELETE CASCADE
);
INSERT INTO "chunks" VALUES(1,0,X'088B39EE145B6A437B990EC0B7AA35C3',X'706C61696E');
INSERT INTO "chunks" VALUES(2,0,X'441C7C8D57DD16BE02A91595C882464A',X'706C616E206F66206A6F622031');
INSERT INTO "chunks" VALUES(3,0,X'BFB8C3058C6FA2033ED1E754331A786C',X'7265706169726564');
INSERT INTO "chunks" VALUES(4,0,X'E2C1A0922C26D235B70C327D9E178B7F',X'706C616E206F66206A6F622032');
INSERT INTO "chunks" VALUES(5,0,X'DB1EF8609EACA68D97214E8DA1B6369D',X'6261636B65642D6F7574');
INSERT INTO "chunks" VALUES(6,0,X'F4ECAA72306E85D232D7B1F0C567FD61',X'706C616E206F66206A6F622033');
INSERT INTO "chunks" VALUES(7,0,X'1FDE9DA85E817DEC31AD676B950366E2',X'7365636F6E64');
INSERT INTO "chunks" VALUES(8,0,X'583D395CC7C6C5543F1C9B2FD906BADF',X'706C616E206F66206A6F622034');
INSERT INTO "chunks" VALUES(9,0,X'E16F009C6D5FDF1B4908A2BFA249D892',X'706C616E206F66206A6F622036');
INSERT INTO "chunks" VALUES(10,0,X'72C78046BCF8A46B2681F8A3F36DB2C3',X'706C616E206F66206A6F622035');
INSERT INTO "chunks" VALUES(11,0,X'3FF01E47C589C458563FDB553DBAF731',X'6D656E646564');
INSERT INTO "chunks" VALUES(12,0,X'9D81C9A379C6ABA6C9ADBD4E2BC06644',X'706C616E206F66206A6F622038');
INSERT INTO "chunks" VALUES(13,0,X'AEE53DD17FCC549CF0FCC875FDA05128',X'63616E646964617465');
INSERT INTO "chunks" VALUES(14,0,X'CBD6C91385E4126CAA1ADEBE0A3E4953',X'706C616E206F66206A6F622039');
INSERT INTO "chunks" VALUES(15,0,X'94381BF7CE4704871469412D06D98D9D',X'72656A6563746564');
INSERT INTO "chunks" VALUES(16,0,X'C94DB75EB9D50B4FF196F1B3FCCE4F9E',X'706C616E206F66206A6F62203133');
INSERT INTO "chunks" VALUES(17,0,X'F4C63E2D22D0B0E4913E081888BDA7CD',X'706C616E206F66206A6F62203136');
INSERT INTO "chunks" VALUES(18,0,X'65F7314845D34D61CC0BABB33606BD24',X'706C616E206F66206A6F62203135');
INSERT INTO "chunks" VALUES(19,0,X'3293DFB9DA9A3ECE019412190BD5A313',X'706C616E206F66206A6F62203134');
INSERT INTO "chunks" VALUES(20,0,X'88F44541AD5B45CB9BBF0069E3D972B8',X'7468697264');
INSERT INTO "chunks" VALUES(21,0,X'5CFE52CB8BFCA3A4B552F33F1C2A9F9F',X'666F7220746865206E657874');
INSERT INTO "chunks" VALUES(22,0,X'221DEB55965A3C9FFCD6A5C583E6576F',X'706C616E206F66206A6F62203232');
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
INSERT INTO "engines" VALUES(1,'blake3:618a1380d1a836be8d2af2cfb4fc55a3c3ad3883d0c02f0783a0a3632807c433',1,'blake3:5b153bda63ced8339cb24d675b1e081237d28a27563880c871476d6efd495599',13,'tensorrt-rtx-1.6.1.120','x86_64','portable','builtin',1,'[]','[]','[]','no',NULL,'{}',1.0,1,1,1.79832129493601465229e+09);
INSERT INTO "engines" VALUES(2,'blake3:26795173c95941ce2f6fbd1555f11d9dad5fa9566bf153f2c49537576e4a5f25',1,'blake3:f2d79b455a2076a6e9b3f297542eed5bc60f398733cbb84dfe810339a0b6363d',13,'tensorrt-rtx-1.6.1.120','x86_64','portable','builtin',1,'[]','[]','[]','no',NULL,'{}',1.0,1,2,1.79832129497198319433e+09);
INSERT INTO "engines" VALUES(3,'blake3:1d5850adddc1218deb2a02d344648e5d1df5d9bb048baaa3e40f52c6389eac60',1,'blake3:b9a17dafa5d44ea8ae3cd07f638a4e572465da823ba373f07d47f68031de6dbc',13,'tensorrt-rtx-1.6.1.120','x86_64','portable','builtin',1,'[]','[]','[]','no',NULL,'{}',1.0,1,3,1.79832129499901986115e+09);
INSERT INTO "engines" VALUES(4,'blake3:66ba6fca3513e2edfd67bf4f6975fb5bac2b91a8d47c58c6a2a8f1fcbef7e9f1',1,'blake3:25944bfc6586d8535f282f6238fadbd54553027d352fd492e0bd61bdcd95dd83',13,'tensorrt-rtx-1.6.1.120','x86_64','portable','builtin',1,'[]','[]','[]','no',NULL,'{}',1.0,1,4,1.79832129502999925611e+09);
INSERT INTO "engines" VALUES(5,'blake3:99b0f59a4f3192863181f1aa4e51b0ade8de4c700b9222926cb6712b3b2dde60',0,'blake3:7e8123b6a5064d30406b6c39c821de4dc5e70761a5a966e11185b58a0baef58b',13,'tensorrt-rtx-1.7.1.116','x86_64','portable','builtin',1,'[]','[]','[]','no',NULL,'{}',1.0,1,6,1.79832129512901306152e+09);
INSERT INTO "engines" VALUES(6,'blake3:18ed0b315f2ce8fac1699bdcc4baab81bd5c83732acbc3fa0b1fc0cddd347c19',0,'blake3:6fd68c3dc2c1ce1c11fa6065a2f3f6719f4d5b1a445e9f2eebff468a292ca0cc',13,'tensorrt-rtx-1.7.1.116','x86_64','portable','builtin',1,'[]','[]','[]','no',NULL,'{}',1.0,1,5,1.79832129514100265499e+09);
INSERT INTO "engines" VALUES(7,'blake3:0750d1e46b2e0cd9c0742f823669611e87b628ccda6b9607c4a0683bf4fa06fb',0,'blake3:ecc7ed586b9959f6d5402392c62013d50bd7423453ced296cdb18bc6d98a9e06',13,'tensorrt-rtx-1.7.1.116','x86_64','portable','builtin',1,'[]','[]','[]','no',NULL,'{}',1.0,1,8,1.79832129518799495697e+09);
INSERT INTO "engines" VALUES(8,'blake3:ed050a83b419b421199d89182e2f7f7f47dc09c0c80069fc20b8b9accfa4957a',1,'blake3:ea032730448b6f6e8afc1c52c9a0355069f2bc05c9b5263819b9640a2cc0f3fa',13,'tensorrt-rtx-1.7.1.116','x86_64','portable','builtin',1,'[]','[]','[]','no',NULL,'{}',1.0,1,9,1.79832129524001622196e+09);
INSERT INTO "engines" VALUES(9,'blake3:fa476c199baa0807208aa63c3c9a65b75c6266fc7cb2b114fd18b5379fd2cdc8',1,'blake3:58b5bae7115813f7e2f60f12d031430d43f5b313729d0072780fe0ff19c449c7',14,'tensorrt-rtx-1.6.1.120','x86_64','portable','builtin',1,'[]','[]','[]','no',NULL,'{}',1.0,1,13,1.798321295302015543e+09);
INSERT INTO "engines" VALUES(10,'blake3:0750d1e46b2e0cd9c0742f823669611e87b628ccda6b9607c4a0683bf4fa06fb',1,'blake3:932dab6e1f77bc6631d3da6841f72f5f473a06c84a4159c0619653ccb1418d32',14,'tensorrt-rtx-1.7.1.116','x86_64','portable','builtin',2,'[]','[]','[]','no',NULL,'{}',1.0,1,16,1.79832129534800195689e+09);
INSERT INTO "engines" VALUES(11,'blake3:99b0f59a4f3192863181f1aa4e51b0ade8de4c700b9222926cb6712b3b2dde60',1,'blake3:f3e5f2035ddc7926845cdc84c5f857849033d0b5b704c55aa129fc45bfe09b78',14,'tensorrt-rtx-1.7.1.116','x86_64','portable','builtin',2,'[]','[]','[]','no',NULL,'{}',1.0,1,15,1.7983212953589856625e+09);
INSERT INTO "engines" VALUES(12,'blake3:18ed0b315f2ce8fac1699bdcc4baab81bd5c83732acbc3fa0b1fc0cddd347c19',1,'blake3:2b4c16afe4c35bfd60831b9d8d62956858d840db09f2d94c1a4e6577a43c398b',14,'tensorrt-rtx-1.7.1.116','x86_64','portable','builtin',2,'[]','[]','[]','no',NULL,'{}',1.0,1,14,1.79832129537000942227e+09);
INSERT INTO "engines" VALUES(13,'blake3:2664cc93b2e408fe97d5e9aff207dd91eb1cb5632f4714efe3a5faa29ba9e935',1,'blake3:c688191f9a65608ab427516b32466285d24976ebb5fe5ac0b651e687b1284453',14,'tensorrt-rtx-1.8.0.1','x86_64','portable','builtin',1,'[]','[]','[]','no',NULL,'{}',1.0,1,22,1.79832129547900104521e+09);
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
INSERT INTO "events" VALUES(1,'release','user@host',NULL,'backed-out',1,1.79832129504198884968e+09);
INSERT INTO "events" VALUES(2,'rebuild','user@host',1,NULL,NULL,1.79832129505900740629e+09);
INSERT INTO "events" VALUES(3,'repair','user@host',1,'repaired',NULL,1.7983212951729879379e+09);
INSERT INTO "events" VALUES(4,'promote','user@host',1,NULL,NULL,1.79832129520601940149e+09);
INSERT INTO "events" VALUES(5,'rebuild','user@host',2,NULL,NULL,1.79832129524701690671e+09);
INSERT INTO "events" VALUES(6,'repair','user@host',2,'plain',NULL,1798321295.28898);
INSERT INTO "events" VALUES(7,'abort','user@host',2,NULL,NULL,1.79832129531098747253e+09);
INSERT INTO "events" VALUES(8,'rebuild','user@host',3,NULL,NULL,1.79832129532201147074e+09);
INSERT INTO "events" VALUES(9,'promote','user@host',3,NULL,NULL,1.79832129538899946211e+09);
INSERT INTO "events" VALUES(10,'rebuild','user@host',4,NULL,NULL,1.79832129541398429866e+09);
INSERT INTO "events" VALUES(11,'repair','user@host',4,'plain',NULL,1.79832129546600580222e+09);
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
INSERT INTO "jobs" VALUES(1,1,NULL,'plain',1,'{}',NULL,NULL,NULL,NULL,0,1,0,5,'tensorrt-rtx-1.6.1.120','x86_64','portable','tensorrt-rtx-1.6.1.120/x86_64/portable','blake3:618a1380d1a836be8d2af2cfb4fc55a3c3ad3883d0c02f0783a0a3632807c433',4,0,0,0.0,NULL,'succeeded',1,0,0,0,1,NULL,NULL,1,0,NULL,NULL,0,1.79832129490998387337e+09,1.79832129492398500435e+09,1.79832129493798613547e+09);
INSERT INTO "jobs" VALUES(2,2,NULL,'repaired',2,'{}',NULL,NULL,NULL,NULL,0,1,0,5,'tensorrt-rtx-1.6.1.120','x86_64','portable','tensorrt-rtx-1.6.1.120/x86_64/portable','blake3:26795173c95941ce2f6fbd1555f11d9dad5fa9566bf153f2c49537576e4a5f25',4,0,0,0.0,NULL,'succeeded',1,0,0,0,1,NULL,NULL,2,0,NULL,NULL,0,1.79832129495999360089e+09,1.79832129496699428565e+09,1.79832129497298908232e+09);
INSERT INTO "jobs" VALUES(3,3,NULL,'backed-out',3,'{}',NULL,NULL,NULL,NULL,0,1,0,5,'tensorrt-rtx-1.6.1.120','x86_64','portable','tensorrt-rtx-1.6.1.120/x86_64/portable','blake3:1d5850adddc1218deb2a02d344648e5d1df5d9bb048baaa3e40f52c6389eac60',4,0,0,0.0,NULL,'succeeded',1,0,0,0,1,NULL,NULL,3,0,NULL,NULL,0,1798321294.98699,1.79832129499298477176e+09,1.79832129499998545651e+09);
INSERT INTO "jobs" VALUES(4,4,NULL,'backed-out',4,'{}',NULL,NULL,NULL,NULL,0,1,0,5,'tensorrt-rtx-1.6.1.120','x86_64','portable','tensorrt-rtx-1.6.1.120/x86_64/portable','blake3:66ba6fca3513e2edfd67bf4f6975fb5bac2b91a8d47c58c6a2a8f1fcbef7e9f1',4,0,0,0.0,NULL,'succeeded',1,0,0,0,1,NULL,NULL,4,0,NULL,NULL,0,1.79832129501700401308e+09,1.79832129502400445931e+09,1.79832129502999925611e+09);
INSERT INTO "jobs" VALUES(5,5,1,'backed-out',3,'{}','tensorrt-rtx-1.7.1.116','portable','x86_64',NULL,0,0,0,5,'tensorrt-rtx-1.7.1.116','x86_64','portable','tensorrt-rtx-1.7.1.116/x86_64/portable','blake3:18ed0b315f2ce8fac1699bdcc4baab81bd5c83732acbc3fa0b1fc0cddd347c19',14,0,0,0.0,NULL,'succeeded',1,0,0,0,1,NULL,NULL,6,0,NULL,NULL,0,1.79832129507401442523e+09,1.79832129513500785832e+09,1.79832129514100265499e+09);
INSERT INTO "jobs" VALUES(6,5,1,'plain',1,'{}','tensorrt-rtx-1.7.1.116','portable','x86_64',NULL,0,0,0,5,'tensorrt-rtx-1.7.1.116','x86_64','portable','tensorrt-rtx-1.7.1.116/x86_64/portable','blake3:99b0f59a4f3192863181f1aa4e51b0ade8de4c700b9222926cb6712b3b2dde60',14,1,0,0.0,NULL,'succeeded',1,0,0,0,1,NULL,NULL,5,0,NULL,NULL,0,1.79832129507401442523e+09,1.79832129512398385994e+09,1.79832129513001894947e+09);
INSERT INTO "jobs" VALUES(7,5,1,'repaired',2,'{}','tensorrt-rtx-1.7.1.116','portable','x86_64',NULL,0,0,0,5,'tensorrt-rtx-1.7.1.116','x86_64','portable','tensorrt-rtx-1.7.1.116/x86_64/portable','blake3:cb8ff5cc0bc33433cce78d2cc1f63b029cd432bf11fbe854bf5edf117d9e3bb7',14,2,0,0.0,NULL,'failed',1,0,0,0,1,NULL,NULL,NULL,0,'model','It broke.',0,1.79832129507401442523e+09,1.79832129511199450494e+09,1.79832129511899495126e+09);
INSERT INTO "jobs" VALUES(8,5,1,'repaired',5,'{}','tensorrt-rtx-1.7.1.116','portable','x86_64',NULL,0,0,0,5,'tensorrt-rtx-1.7.1.116','x86_64','portable','tensorrt-rtx-1.7.1.116/x86_64/portable','blake3:0750d1e46b2e0cd9c0742f823669611e87b628ccda6b9607c4a0683bf4fa06fb',14,0,0,0.0,NULL,'succeeded',1,0,0,0,1,NULL,NULL,7,0,NULL,NULL,0,1.79832129516598725324e+09,1.79832129518300580985e+09,1.79832129518900060653e+09);
INSERT INTO "jobs" VALUES(9,6,NULL,'plain',6,'{}',NULL,NULL,NULL,NULL,0,0,0,5,'tensorrt-rtx-1.7.1.116','x86_64','portable','tensorrt-rtx-1.7.1.116/x86_64/portable','blake3:ed050a83b419b421199d89182e2f7f7f47dc09c0c80069fc20b8b9accfa4957a',4,0,0,0.0,NULL,'succeeded',1,0,0,0,1,NULL,NULL,8,0,NULL,NULL,0,1.7983212952269806862e+09,1.79832129523398137095e+09,1.79832129524001622196e+09);
INSERT INTO "jobs" VALUES(10,7,2,'backed-out',3,'{}','tensorrt-rtx-1.6.1.120','portable','x86_64',NULL,0,0,0,5,'tensorrt-rtx-1.6.1.120','x86_64','portable','tensorrt-rtx-1.6.1.120/x86_64/portable','blake3:1d5850adddc1218deb2a02d344648e5d1df5d9bb048baaa3e40f52c6389eac60',14,0,0,0.0,NULL,'succeeded',0,0,0,0,NULL,NULL,NULL,3,1,NULL,NULL,0,1.79832129525498294825e+09,NULL,1.79832129525598883625e+09);
INSERT INTO "jobs" VALUES(11,7,2,'plain',1,'{}','tensorrt-rtx-1.6.1.120','portable','x86_64',NULL,0,0,0,5,'tensorrt-rtx-1.6.1.120','x86_64','portable','tensorrt-rtx-1.6.1.120/x86_64/portable','blake3:618a1380d1a836be8d2af2cfb4fc55a3c3ad3883d0c02f0783a0a3632807c433',14,1,0,0.0,NULL,'succeeded',0,0,0,0,NULL,NULL,NULL,1,1,NULL,NULL,0,1.79832129525498294825e+09,NULL,1.79832129525598883625e+09);
INSERT INTO "jobs" VALUES(12,7,2,'repaired',2,'{}','tensorrt-rtx-1.6.1.120','portable','x86_64',NULL,0,0,0,5,'tensorrt-rtx-1.6.1.120','x86_64','portable','tensorrt-rtx-1.6.1.120/x86_64/portable','blake3:26795173c95941ce2f6fbd1555f11d9dad5fa9566bf153f2c49537576e4a5f25',14,2,0,0.0,NULL,'succeeded',0,0,0,0,NULL,NULL,NULL,2,1,NULL,NULL,0,1.79832129525498294825e+09,NULL,1.79832129525598883625e+09);
INSERT INTO "jobs" VALUES(13,7,2,'plain',7,'{}','tensorrt-rtx-1.6.1.120','portable','x86_64',NULL,0,0,0,5,'tensorrt-rtx-1.6.1.120','x86_64','portable','tensorrt-rtx-1.6.1.120/x86_64/portable','blake3:fa476c199baa0807208aa63c3c9a65b75c6266fc7cb2b114fd18b5379fd2cdc8',14,0,0,0.0,NULL,'succeeded',1,0,0,0,1,NULL,NULL,9,0,NULL,NULL,0,1.79832129528499698638e+09,1.79832129529698634146e+09,1.79832129530298113822e+09);
INSERT INTO "jobs" VALUES(14,8,3,'backed-out',3,'{}','tensorrt-rtx-1.7.1.116','portable','x86_64',NULL,1,0,1,5,'tensorrt-rtx-1.7.1.116','x86_64','portable','tensorrt-rtx-1.7.1.116/x86_64/portable','blake3:18ed0b315f2ce8fac1699bdcc4baab81bd5c83732acbc3fa0b1fc0cddd347c19',14,0,0,0.0,NULL,'succeeded',1,0,0,0,1,NULL,NULL,12,0,NULL,NULL,0,1.79832129533001780505e+09,1.79832129536401486395e+09,1.79832129537000942227e+09);
INSERT INTO "jobs" VALUES(15,8,3,'plain',1,'{}','tensorrt-rtx-1.7.1.116','portable','x86_64',NULL,1,0,1,5,'tensorrt-rtx-1.7.1.116','x86_64','portable','tensorrt-rtx-1.7.1.116/x86_64/portable','blake3:99b0f59a4f3192863181f1aa4e51b0ade8de4c700b9222926cb6712b3b2dde60',14,1,0,0.0,NULL,'succeeded',1,0,0,0,1,NULL,NULL,11,0,NULL,NULL,0,1.79832129533001780505e+09,1.7983212953529908657e+09,1.7983212953589856625e+09);
INSERT INTO "jobs" VALUES(16,8,3,'repaired',5,'{}','tensorrt-rtx-1.7.1.116','portable','x86_64',NULL,1,0,1,5,'tensorrt-rtx-1.7.1.116','x86_64','portable','tensorrt-rtx-1.7.1.116/x86_64/portable','blake3:0750d1e46b2e0cd9c0742f823669611e87b628ccda6b9607c4a0683bf4fa06fb',14,2,0,0.0,NULL,'succeeded',1,0,0,0,1,NULL,NULL,10,0,NULL,NULL,0,1.79832129533001780505e+09,1.79832129534301304821e+09,1.79832129534900784497e+09);
INSERT INTO "jobs" VALUES(17,9,NULL,'backed-out',8,'{}',NULL,NULL,NULL,NULL,0,1,0,5,'tensorrt-rtx-1.7.1.116','x86_64','portable','tensorrt-rtx-1.7.1.116/x86_64/portable','blake3:d1ba29c558c10401382d420699ad892961f14064775002f2e5911c502074e2dd',4,0,0,0.0,NULL,'queued',0,0,0,0,NULL,NULL,NULL,NULL,0,NULL,NULL,0,1.79832129540601825708e+09,NULL,NULL);
INSERT INTO "jobs" VALUES(18,10,4,'backed-out',3,'{}','tensorrt-rtx-1.8.0.1','portable','x86_64',NULL,0,0,0,5,'tensorrt-rtx-1.8.0.1','x86_64','portable','tensorrt-rtx-1.8.0.1/x86_64/portable','blake3:2d45e995ffbfb15e28ba439a1750f6f017a7921b66600094b2dbe61c2e5642f4',14,0,0,0.0,NULL,'queued',0,0,0,0,NULL,NULL,NULL,NULL,0,NULL,NULL,0,1.79832129542701983455e+09,NULL,NULL);
INSERT INTO "jobs" VALUES(19,10,4,'backed-out',8,'{}','tensorrt-rtx-1.8.0.1','portable','x86_64',NULL,0,0,0,5,'tensorrt-rtx-1.8.0.1','x86_64','portable','tensorrt-rtx-1.8.0.1/x86_64/portable','blake3:6d24841a65a5d15e3f27aebe08ee74238a3a052976efcbb688c710052786a85f',14,1,0,0.0,NULL,'queued',0,0,0,0,NULL,NULL,NULL,NULL,0,NULL,NULL,0,1.79832129542798542978e+09,NULL,NULL);
INSERT INTO "jobs" VALUES(20,10,4,'plain',1,'{}','tensorrt-rtx-1.8.0.1','portable','x86_64',NULL,0,0,0,5,'tensorrt-rtx-1.8.0.1','x86_64','portable','tensorrt-rtx-1.8.0.1/x86_64/portable','blake3:58611caee92119e8658870fab3505faadffea0d3bbc463a3b3e0f4b0b23b26ac',14,2,0,0.0,NULL,'cancelled',0,0,0,0,NULL,NULL,NULL,NULL,0,NULL,NULL,0,1.79832129542798542978e+09,NULL,1.79832129545699357991e+09);
INSERT INTO "jobs" VALUES(21,10,4,'repaired',9,'{}','tensorrt-rtx-1.8.0.1','portable','x86_64',NULL,0,0,0,5,'tensorrt-rtx-1.8.0.1','x86_64','portable','tensorrt-rtx-1.8.0.1/x86_64/portable','blake3:5df13b0360241b3bf0761c6760e96b04c6ff398808b739a6526eff04be0a9d58',14,3,0,0.0,NULL,'queued',0,0,0,0,NULL,NULL,NULL,NULL,0,NULL,NULL,0,1.79832129542798542978e+09,NULL,NULL);
INSERT INTO "jobs" VALUES(22,10,4,'plain',10,'{}','tensorrt-rtx-1.8.0.1','portable','x86_64',NULL,0,0,0,5,'tensorrt-rtx-1.8.0.1','x86_64','portable','tensorrt-rtx-1.8.0.1/x86_64/portable','blake3:2664cc93b2e408fe97d5e9aff207dd91eb1cb5632f4714efe3a5faa29ba9e935',14,4,0,0.0,NULL,'succeeded',1,0,0,0,1,NULL,NULL,13,0,NULL,NULL,0,1.79832129546198248859e+09,1.79832129547300624845e+09,1.7983212954800069332e+09);
CREATE TABLE logs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	job_id INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	text TEXT NOT NULL, 
	CONSTRAINT logs_job_id_fk FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
CREATE TABLE model_files (
	model_digest TEXT NOT NULL, 
	path TEXT NOT NULL, 
	blob_digest TEXT NOT NULL, 
	CONSTRAINT model_files_pk PRIMARY KEY (model_digest, path), 
	CONSTRAINT model_files_model_digest_fk FOREIGN KEY(model_digest) REFERENCES models (digest) ON DELETE CASCADE, 
	CONSTRAINT model_files_blob_digest_fk FOREIGN KEY(blob_digest) REFERENCES blobs (digest)
);
INSERT INTO "model_files" VALUES('blake3:9e34483187666255be2256ea868fcb9cd9e1bbf9f23d2eb900758f715542b524','model.onnx','blake3:d79b5f7ee0e69d019d7afccda95c102df18eacb03887726799301021ab5447c6');
INSERT INTO "model_files" VALUES('blake3:bc8a7893fb2fea68d741c1fe3e034ad9b9133cfe2c06796b4a484386afec358f','model.onnx','blake3:65ced1e8b5b5673328490f4f60ac30042de1e43371df59dfcd6ebefaf08f6256');
INSERT INTO "model_files" VALUES('blake3:a086e49dbb989e29bf01304d198aadcc65fa1a9d90fe1b9e739cddb943a48cc8','model.onnx','blake3:9c9dd75e70180f908f3b7c46156553ba0833a0dcda3de44766dbfa2a942b0991');
INSERT INTO "model_files" VALUES('blake3:b3d04ac8827c3786ff719448ce9d12a1ece730c81399003fd51f200681ef3ed5','model.onnx','blake3:cd85637651ec7a557bddd61c5ddd1df21ad8bbbaf6c3c098482b3ed1c1014964');
INSERT INTO "model_files" VALUES('blake3:63bee7d8f68bde6ddab645c3ba6551578d36e193e6ffc4518766f88f2a2187b8','model.onnx','blake3:aa0672c6c30f6d2e881204f8e5bacc0772c11c7e39f4b2c0b217d0fd8ac6ba4b');
INSERT INTO "model_files" VALUES('blake3:1b2f9821ad7f58967ebc7e67a483a0c2e1eb5c4cc99ad745b0d7511d3cdc592a','model.onnx','blake3:45331435e5e2252e56748b82aeab317af471f1e5de483ee15f404da43fcd8413');
INSERT INTO "model_files" VALUES('blake3:be48480ed7b4bda0de82555512bd0d25ba58427b53ed749c5696436d291ebc52','model.onnx','blake3:5b7b57b68e738b21fc8a5355dcbbcdbaaf224942cb69ea94835db93414fe8213');
INSERT INTO "model_files" VALUES('blake3:382b42e9b219839dc3a7c7fe810cde897e46c51ae054c2bb660c9347fedbd642','model.onnx','blake3:42f1d0a285aebbec81c29b9e334aaa322f6f24ac7d5f14c3b89aa50a9bc7b2d1');
INSERT INTO "model_files" VALUES('blake3:0c399223412d47a8ecde407bd9bb641d5ac17996196a0a725974debeebfd1687','model.onnx','blake3:3a21bc29ac93f9d8198c4c6ef72ac4aab596f5503c5374b40422caa3678a0a63');
CREATE TABLE models (
	digest TEXT NOT NULL, 
	main_file TEXT NOT NULL, 
	bytes BIGINT NOT NULL, 
	operators JSON, 
	created_at DOUBLE NOT NULL, 
	CONSTRAINT models_pk PRIMARY KEY (digest)
);
INSERT INTO "models" VALUES('blake3:9e34483187666255be2256ea868fcb9cd9e1bbf9f23d2eb900758f715542b524','model.onnx',5,NULL,1.79832129489501714707e+09);
INSERT INTO "models" VALUES('blake3:bc8a7893fb2fea68d741c1fe3e034ad9b9133cfe2c06796b4a484386afec358f','model.onnx',8,NULL,1.79832129495601058003e+09);
INSERT INTO "models" VALUES('blake3:a086e49dbb989e29bf01304d198aadcc65fa1a9d90fe1b9e739cddb943a48cc8','model.onnx',10,NULL,1.79832129498300695414e+09);
INSERT INTO "models" VALUES('blake3:b3d04ac8827c3786ff719448ce9d12a1ece730c81399003fd51f200681ef3ed5','model.onnx',6,NULL,1.79832129501298069954e+09);
INSERT INTO "models" VALUES('blake3:63bee7d8f68bde6ddab645c3ba6551578d36e193e6ffc4518766f88f2a2187b8','model.onnx',6,NULL,1.79832129515500354762e+09);
INSERT INTO "models" VALUES('blake3:1b2f9821ad7f58967ebc7e67a483a0c2e1eb5c4cc99ad745b0d7511d3cdc592a','model.onnx',9,NULL,1.79832129522400355333e+09);
INSERT INTO "models" VALUES('blake3:be48480ed7b4bda0de82555512bd0d25ba58427b53ed749c5696436d291ebc52','model.onnx',8,NULL,1.79832129527598476412e+09);
INSERT INTO "models" VALUES('blake3:382b42e9b219839dc3a7c7fe810cde897e46c51ae054c2bb660c9347fedbd642','model.onnx',5,NULL,1.79832129540199494362e+09);
INSERT INTO "models" VALUES('blake3:0c399223412d47a8ecde407bd9bb641d5ac17996196a0a725974debeebfd1687','model.onnx',12,NULL,1.7983212954489872456e+09);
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
INSERT INTO "names" VALUES('plain',4,1,NULL,1.79832129490998387337e+09,NULL);
INSERT INTO "names" VALUES('repaired',3,1,NULL,1.79832129495999360089e+09,NULL);
INSERT INTO "names" VALUES('backed-out',3,1,2,1.79832129504198884968e+09,NULL);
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
INSERT INTO "offers" VALUES(3,'tensorrt-rtx-1.8.0.1/x86_64/portable','portable','{}',1);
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
INSERT INTO "recipes" VALUES(1,'plain',1,'blake3:9e34483187666255be2256ea868fcb9cd9e1bbf9f23d2eb900758f715542b524','{}','blake3:9e4c77b0f7859354c854d361a7143963415ac77163549c127a809a9d1c75212c',0,NULL,NULL,1.79832129490101194383e+09);
INSERT INTO "recipes" VALUES(2,'repaired',1,'blake3:bc8a7893fb2fea68d741c1fe3e034ad9b9133cfe2c06796b4a484386afec358f','{}','blake3:9513e04bca09f4cf7fd6ccb153561eb2411611d99681a3c2f2359b6b76066860',0,NULL,NULL,1.79832129495798206334e+09);
INSERT INTO "recipes" VALUES(3,'backed-out',1,'blake3:a086e49dbb989e29bf01304d198aadcc65fa1a9d90fe1b9e739cddb943a48cc8','{}','blake3:ecb713a4af066f51703cfe03051c68f543e67bd8c46ece52369bc2d98604dd88',0,NULL,NULL,1.79832129498401284222e+09);
INSERT INTO "recipes" VALUES(4,'backed-out',2,'blake3:b3d04ac8827c3786ff719448ce9d12a1ece730c81399003fd51f200681ef3ed5','{}','blake3:c15f8a4492343654b74233d7a1279c3367ca7f1d5c139c247e2267cf8124d39c',0,NULL,NULL,1.79832129501499223705e+09);
INSERT INTO "recipes" VALUES(5,'repaired',2,'blake3:63bee7d8f68bde6ddab645c3ba6551578d36e193e6ffc4518766f88f2a2187b8','{}','blake3:ce0f7331baa2ff20ba6975e721b74c1a03fb881dc2232057083ff70fd67f31cb',0,'tensorrt-rtx-1.7.1.116',1,1.79832129515600943562e+09);
INSERT INTO "recipes" VALUES(6,'plain',2,'blake3:1b2f9821ad7f58967ebc7e67a483a0c2e1eb5c4cc99ad745b0d7511d3cdc592a','{}','blake3:d92d382eddd12a78be224dfe887af5503b0d8e47bc398344c6073f56d386c601',1,NULL,NULL,1.79832129522500944142e+09);
INSERT INTO "recipes" VALUES(7,'plain',3,'blake3:be48480ed7b4bda0de82555512bd0d25ba58427b53ed749c5696436d291ebc52','{}','blake3:971b5664cfd6a470d10763ed80a67a44a7f446088cf55fe8421d06f306bbf319',0,'tensorrt-rtx-1.6.1.120',1,1.79832129527699041368e+09);
INSERT INTO "recipes" VALUES(8,'backed-out',3,'blake3:382b42e9b219839dc3a7c7fe810cde897e46c51ae054c2bb660c9347fedbd642','{}','blake3:2569f342db647d0a817fc10b7aaaa9fcabad9706bde41e8cd2227bf69031a328',0,NULL,NULL,1.79832129540300083162e+09);
INSERT INTO "recipes" VALUES(9,'repaired',3,'blake3:63bee7d8f68bde6ddab645c3ba6551578d36e193e6ffc4518766f88f2a2187b8','{}','blake3:ce0f7331baa2ff20ba6975e721b74c1a03fb881dc2232057083ff70fd67f31cb',0,'tensorrt-rtx-1.8.0.1',1,1.79832129542098498342e+09);
INSERT INTO "recipes" VALUES(10,'plain',4,'blake3:0c399223412d47a8ecde407bd9bb641d5ac17996196a0a725974debeebfd1687','{}','blake3:0f4259e23ee920e22b9bbf280a5a89dc0e14cd552f654c58b2e51d8eb76d13fd',0,'tensorrt-rtx-1.8.0.1',1,1.79832129545099878315e+09);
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
INSERT INTO "rollout_items" VALUES(1,1,3,'portable',5,'built',3);
INSERT INTO "rollout_items" VALUES(2,1,1,'portable',6,'built',1);
INSERT INTO "rollout_items" VALUES(4,1,5,'portable',8,'built',2);
INSERT INTO "rollout_items" VALUES(5,2,3,'portable',10,'built',6);
INSERT INTO "rollout_items" VALUES(7,2,2,'portable',12,'built',7);
INSERT INTO "rollout_items" VALUES(8,2,7,'portable',13,'built',5);
INSERT INTO "rollout_items" VALUES(9,3,3,'portable',14,'built',6);
INSERT INTO "rollout_items" VALUES(10,3,1,'portable',15,'built',5);
INSERT INTO "rollout_items" VALUES(11,3,5,'portable',16,'built',7);
INSERT INTO "rollout_items" VALUES(12,4,3,'portable',18,'built',12);
INSERT INTO "rollout_items" VALUES(13,4,8,'portable',19,'building',NULL);
INSERT INTO "rollout_items" VALUES(15,4,9,'portable',21,'built',10);
INSERT INTO "rollout_items" VALUES(16,4,10,'portable',22,'built',11);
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
INSERT INTO "rollouts" VALUES(1,'x86_64','tensorrt-rtx-1.6.1.120','tensorrt-rtx-1.7.1.116',5,'["*"]','[]',1.2,'promoted',1.79832129505800151821e+09,1.79832129520601940149e+09);
INSERT INTO "rollouts" VALUES(2,'x86_64','tensorrt-rtx-1.7.1.116','tensorrt-rtx-1.6.1.120',7,'["*"]','[]',1.2,'aborted',1.79832129524701690671e+09,1.79832129531098747253e+09);
INSERT INTO "rollouts" VALUES(3,'x86_64','tensorrt-rtx-1.7.1.116','tensorrt-rtx-1.7.1.116',8,'["*"]','[]',1.2,'promoted',1.79832129532100558279e+09,1.79832129538899946211e+09);
INSERT INTO "rollouts" VALUES(4,'x86_64','tensorrt-rtx-1.7.1.116','tensorrt-rtx-1.8.0.1',10,'["*"]','[]',1.2,'building',1.79832129541398429866e+09,NULL);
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
CREATE TABLE toolchains (
	platform TEXT NOT NULL, 
	name TEXT NOT NULL, 
	first_seen_at DOUBLE NOT NULL, 
	CONSTRAINT toolchains_pk PRIMARY KEY (platform, name)
);
INSERT INTO "toolchains" VALUES('x86_64','tensorrt-rtx-1.6.1.120',1.7983212948510022164e+09);
INSERT INTO "toolchains" VALUES('x86_64','tensorrt-rtx-1.7.1.116',1.79832129486701488489e+09);
INSERT INTO "toolchains" VALUES('x86_64','tensorrt-rtx-1.8.0.1',1.79832129487300968169e+09);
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
INSERT INTO "workers" VALUES(1,'h',1,'0','tensorrt-rtx-1.6.1.120','x86_64',2,'["portable"]','{}','[]',1,NULL,'active',1.79832129484999632832e+09,1.79832129484999632832e+09,0.0);
INSERT INTO "workers" VALUES(2,'h',1,'0','tensorrt-rtx-1.7.1.116','x86_64',2,'["portable"]','{}','[]',1,NULL,'active',1.79832129486600899694e+09,1.79832129486600899694e+09,0.0);
INSERT INTO "workers" VALUES(3,'h',1,'0','tensorrt-rtx-1.8.0.1','x86_64',2,'["portable"]','{}','[]',1,NULL,'active',1.79832129487300968169e+09,1.79832129487300968169e+09,0.0);
CREATE INDEX workers_expires_at ON workers (expires_at);
CREATE UNIQUE INDEX tokens_one_valid_per_name ON tokens (name) WHERE revoked_at IS NULL;
CREATE INDEX offers_queue ON offers (queue);
CREATE INDEX model_files_blob_digest ON model_files (blob_digest);
CREATE INDEX recipes_model_digest ON recipes (model_digest);
CREATE UNIQUE INDEX engines_one_current_per_key ON engines (build_key) WHERE is_current;
CREATE INDEX engines_build_key ON engines (build_key);
CREATE INDEX engines_digest ON engines (digest);
CREATE UNIQUE INDEX rollouts_one_open ON rollouts (platform, to_toolchain) WHERE closed_at IS NULL;
CREATE INDEX recipe_files_blob_digest ON recipe_files (blob_digest);
CREATE INDEX builds_build_key ON builds (build_key);
CREATE INDEX jobs_in_line ON jobs (queue, lane, turn, id) WHERE state = 'queued' AND NOT withheld;
CREATE INDEX jobs_by_finish ON jobs (finished_at) WHERE finished_at IS NOT NULL;
CREATE UNIQUE INDEX jobs_one_running_per_key ON jobs (build_key) WHERE state = 'running';
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_by_name ON jobs (name, id);
CREATE INDEX jobs_queued_by_key ON jobs (build_key) WHERE state = 'queued';
CREATE INDEX jobs_by_batch_state ON jobs (batch_id, state, lane, turn);
CREATE INDEX jobs_by_rollout ON jobs (rollout_id) WHERE rollout_id IS NOT NULL;
CREATE INDEX jobs_by_engine ON jobs (engine_id) WHERE engine_id IS NOT NULL;
CREATE INDEX jobs_published ON jobs (queue, published_at) WHERE state = 'queued' AND published_at IS NOT NULL;
CREATE INDEX jobs_by_recipe ON jobs (recipe_id, batch_id);
CREATE INDEX jobs_by_batch ON jobs (batch_id, id);
CREATE INDEX events_rollout_id ON events (rollout_id);
CREATE INDEX events_name ON events (name);
CREATE UNIQUE INDEX attempts_one_success ON attempts (job_id) WHERE outcome = 'succeeded';
CREATE INDEX logs_by_job ON logs (job_id, id);
CREATE INDEX rollout_items_recipe_id ON rollout_items (recipe_id);
CREATE INDEX rollout_items_old_engine_id ON rollout_items (old_engine_id);
CREATE INDEX rollout_items_job_id ON rollout_items (job_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('workers',3);
INSERT INTO "sqlite_sequence" VALUES('blobs',22);
INSERT INTO "sqlite_sequence" VALUES('batches',10);
INSERT INTO "sqlite_sequence" VALUES('recipes',10);
INSERT INTO "sqlite_sequence" VALUES('jobs',22);
INSERT INTO "sqlite_sequence" VALUES('engines',13);
INSERT INTO "sqlite_sequence" VALUES('events',11);
INSERT INTO "sqlite_sequence" VALUES('rollouts',4);
INSERT INTO "sqlite_sequence" VALUES('rollout_items',16);
COMMIT;
