-- Answers "REMAINING SESSION" for each live member, a line each.
local answers = {}
for i, key in ipairs(KEYS) do
  local found = redis.pcall('ZRANGEBYSCORE', key, '(' .. decimal(now), '+inf', 'WITHSCORES')
  local lines = {}
  for j = 1, #found, 2 do
    if not found[j]:find('\n') then lines[#lines + 1] = remaining(tonumber(found[j + 1])) .. ' ' .. found[j] .. '\n' end
  end
  answers[i] = found.err and '!' .. found.err or table.concat(lines)
end
return answers
