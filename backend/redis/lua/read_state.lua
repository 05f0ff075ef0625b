-- Answers the time, followed by a space and the field ARGV[1] if there is one.
local answers, at = {}, decimal(now)
for i, key in ipairs(KEYS) do
  local stored = redis.pcall('HGET', key, ARGV[1])
  answers[i] = type(stored) == 'table' and '!' .. stored.err or stored and at .. ' ' .. stored or at
end
return answers
