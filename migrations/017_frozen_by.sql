-- Who froze an agent: an event's actor, or '' for its breaker. NULL if that event was pruned.
ALTER TABLE frozen_agents ADD frozen_by text;
UPDATE frozen_agents SET frozen_by = (
    SELECT actor FROM audit_events
    WHERE strpos(block_labels, 'agent.frozen') > 0 AND kind = 'agent.frozen' AND agent = name
    ORDER BY id DESC LIMIT 1);
