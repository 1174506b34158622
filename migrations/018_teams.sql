-- The team of each agent that has one: see warden/store/teams.h.
CREATE TABLE agent_teams (
    agent text COLLATE "C" PRIMARY KEY,
    team  text NOT NULL
);

-- For each agent, so that the overview can leave out other teams'. The warden sums them again.
TRUNCATE verdict_sums;
ALTER TABLE verdict_sums
    ADD agent text NOT NULL,
    DROP CONSTRAINT verdict_sums_pkey,
    ADD PRIMARY KEY (slot, agent);
