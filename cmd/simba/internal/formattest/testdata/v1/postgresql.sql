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
CREATE TABLE public.simba_lease (
    name character varying(128) NOT NULL COLLATE pg_catalog."C",
    session_id character(32) DEFAULT ''::bpchar NOT NULL COLLATE pg_catalog."C",
    token bigint NOT NULL
);
CREATE TABLE public.simba_member (
    group_name character varying(128) NOT NULL COLLATE pg_catalog."C",
    session_id character(32) NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.simba_session (
    session_id character(32) NOT NULL COLLATE pg_catalog."C",
    expires_at bigint NOT NULL,
    metadata character varying(1024) DEFAULT ''::character varying NOT NULL
);
CREATE TABLE public.simba_state (
    name character varying(128) NOT NULL COLLATE pg_catalog."C",
    slot character varying(32) NOT NULL COLLATE pg_catalog."C",
    token bigint NOT NULL,
    seq bigint NOT NULL,
    value bytea NOT NULL
);
INSERT INTO public.simba_lease VALUES ('plain', '                                ', 3);
INSERT INTO public.simba_lease VALUES ('Plain', '                                ', 1);
INSERT INTO public.simba_lease VALUES ('text:eu-west_1.a', '                                ', 12);
INSERT INTO public.simba_lease VALUES ('binary', '                                ', 2);
INSERT INTO public.simba_lease VALUES ('empty', '                                ', 1);
INSERT INTO public.simba_lease VALUES ('job-completed', '                                ', 1);
INSERT INTO public.simba_lease VALUES ('job-failed', '                                ', 1);
INSERT INTO public.simba_lease VALUES ('orphan', '236b230056d84b5c1ea9f9aa0f136940', 1);
INSERT INTO public.simba_lease VALUES ('shards.0', '236b230056d84b5c1ea9f9aa0f136940', 1);
INSERT INTO public.simba_lease VALUES ('shards.1', '236b230056d84b5c1ea9f9aa0f136940', 1);
INSERT INTO public.simba_lease VALUES ('shards.2', '236b230056d84b5c1ea9f9aa0f136940', 1);
INSERT INTO public.simba_lease VALUES ('job-cut-off', '236b230056d84b5c1ea9f9aa0f136940', 1);
INSERT INTO public.simba_lease VALUES ('held', '5d547d9cd916c974628758ad0e890d41', 1);
INSERT INTO public.simba_lease VALUES ('feeds.0', '5d547d9cd916c974628758ad0e890d41', 1);
INSERT INTO public.simba_lease VALUES ('feeds.1', '5d547d9cd916c974628758ad0e890d41', 1);
INSERT INTO public.simba_member VALUES ('shards', '236b230056d84b5c1ea9f9aa0f136940');
INSERT INTO public.simba_member VALUES ('shards@3', '236b230056d84b5c1ea9f9aa0f136940');
INSERT INTO public.simba_member VALUES ('feeds', '5d547d9cd916c974628758ad0e890d41');
INSERT INTO public.simba_member VALUES ('feeds@2', '5d547d9cd916c974628758ad0e890d41');
INSERT INTO public.simba_member VALUES ('feeds+2', '5d547d9cd916c974628758ad0e890d41');
INSERT INTO public.simba_session VALUES ('236b230056d84b5c1ea9f9aa0f136940', 1000000000000, 'host=gone&pid=2');
INSERT INTO public.simba_session VALUES ('5d547d9cd916c974628758ad0e890d41', 7258118400000, 'a+b%26c=d%3De%2Bf%25%2F%C3%BC&host=alive&pid=3');
INSERT INTO public.simba_state VALUES ('text:eu-west_1.a', 'checkpoint', 12, 2, '\x6f66667365743d343220c3bc');
INSERT INTO public.simba_state VALUES ('binary', 'checkpoint', 2, 2, '\x373a383a392031300a275c00000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f202122232425262728292a2b2c2d2e2f303132333435363738393a3b3c3d3e3f404142434445464748494a4b4c4d4e4f505152535455565758595a5b5c5d5e5f606162636465666768696a6b6c6d6e6f707172737475767778797a7b7c7d7e7f808182838485868788898a8b8c8d8e8f909192939495969798999a9b9c9d9e9fa0a1a2a3a4a5a6a7a8a9aaabacadaeafb0b1b2b3b4b5b6b7b8b9babbbcbdbebfc0c1c2c3c4c5c6c7c8c9cacbcccdcecfd0d1d2d3d4d5d6d7d8d9dadbdcdddedfe0e1e2e3e4e5e6e7e8e9eaebecedeeeff0f1f2f3f4f5f6f7f8f9fafbfcfdfeff');
INSERT INTO public.simba_state VALUES ('empty', 'checkpoint', 1, 2, '\x');
INSERT INTO public.simba_state VALUES ('job-completed', 'checkpoint', 1, 3, '\x626573696465207468652072756e207265636f7264206f66206a6f622d636f6d706c65746564');
INSERT INTO public.simba_state VALUES ('job-completed', 'run', 1, 4, '\x7b2276657273696f6e223a312c227363686564756c65223a226669786564207469636b73222c22736574746c6564223a22323032312d30312d30315430323a33303a30305a222c226e6578745469636b223a22393030302d30312d30315430303a30303a30305a222c227469636b223a22323032312d30312d30315430323a33303a30305a222c22617474656d7074223a312c226f7574636f6d65223a22636f6d706c65746564222c22686f7374223a226c656674222c22656e646564223a22323032362d31322d32365430373a35303a35372e3434345a222c226c61737453756363657373223a22323032362d31322d32365430373a35303a35372e3434345a227d');
INSERT INTO public.simba_state VALUES ('job-failed', 'checkpoint', 1, 3, '\x626573696465207468652072756e207265636f7264206f66206a6f622d6661696c6564');
INSERT INTO public.simba_state VALUES ('job-failed', 'run', 1, 4, '\x7b2276657273696f6e223a312c227363686564756c65223a226669786564207469636b73222c22736574746c6564223a22323032312d30312d30315430323a33303a30305a222c226e6578745469636b223a22393030302d30312d30315430303a30303a30305a222c227469636b223a22323032312d30312d30315430323a33303a30305a222c22617474656d7074223a312c226f7574636f6d65223a226661696c6564222c22686f7374223a226c656674222c22656e646564223a22323032362d31322d32365430373a35303a35372e3434375a227d');
INSERT INTO public.simba_state VALUES ('orphan', 'checkpoint', 1, 2, '\x68616c6620646f6e65');
INSERT INTO public.simba_state VALUES ('shards.2', 'checkpoint', 1, 2, '\x6f6666736574206f66207368617264732e32');
INSERT INTO public.simba_state VALUES ('shards.0', 'checkpoint', 1, 2, '\x6f6666736574206f66207368617264732e30');
INSERT INTO public.simba_state VALUES ('shards.1', 'checkpoint', 1, 2, '\x6f6666736574206f66207368617264732e31');
INSERT INTO public.simba_state VALUES ('job-cut-off', 'run', 1, 1, '\x7b2276657273696f6e223a312c227363686564756c65223a226669786564207469636b73222c22736574746c6564223a22323032312d30312d30315430323a33303a30305a222c226e6578745469636b223a22393030302d30312d30315430303a30303a30305a222c227469636b223a22323032312d30312d30315430323a33303a30305a222c22617474656d7074223a312c226f7574636f6d65223a2272756e6e696e67222c22686f7374223a22676f6e65227d');
INSERT INTO public.simba_state VALUES ('job-cut-off', 'checkpoint', 1, 3, '\x626573696465207468652072756e207265636f7264206f66206a6f622d6375742d6f6666');
ALTER TABLE ONLY public.simba_lease
    ADD CONSTRAINT simba_lease_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.simba_member
    ADD CONSTRAINT simba_member_pkey PRIMARY KEY (group_name, session_id);
ALTER TABLE ONLY public.simba_session
    ADD CONSTRAINT simba_session_pkey PRIMARY KEY (session_id);
ALTER TABLE ONLY public.simba_state
    ADD CONSTRAINT simba_state_pkey PRIMARY KEY (name, slot);
CREATE INDEX idx_lease_session ON public.simba_lease USING btree (session_id);
CREATE INDEX idx_member_session ON public.simba_member USING btree (session_id);
CREATE INDEX idx_session_expires ON public.simba_session USING btree (expires_at);
