-- Every sink keeps what it has sent here: see warden/store/notice_posts.h.
ALTER TABLE slack_posts RENAME TO notice_posts;
ALTER INDEX slack_posts_key RENAME TO notice_posts_key;
ALTER INDEX slack_posts_time RENAME TO notice_posts_time;
ALTER TABLE notice_posts
    ADD sink text COLLATE "C" NOT NULL DEFAULT 'slack',
    ADD kind text NOT NULL DEFAULT 'ask';
