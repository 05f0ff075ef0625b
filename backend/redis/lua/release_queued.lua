-- Ends release.lua for the names that have tickets. It comes last, so that other releases do not define the functions
-- for queues.
-- KEYS, ARGV and reply: as in release.lua.
-- Prepended: release.lua (count, answers, queued); now.lua; decimal.lua; queue.lua; tickets.lua; wake.lua (handOn).
for _, key in ipairs(queued) do handOn(key) end
return count == 1 and answers[1] or answers
