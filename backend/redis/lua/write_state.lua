-- ARGV[3] is the field and ARGV[4] its new content, TOKEN:SEQ:VALUE. Answers 1 if it was written.
local stamp = '^(%d+):(%d+):'
local token, seq = ARGV[4]:match(stamp)
local holder, current = read(KEYS[1])
if holder == nil then return {'!' .. current} end
if holder ~= id or current ~= token then return {''} end
local stored = redis.call('HGET', KEYS[1], ARGV[3])
if stored then
  local storedToken, storedSeq = stored:match(stamp)
  if not storedToken then return {'!its state has no stamp'} end
  if below(token, storedToken) or (token == storedToken and below(seq, storedSeq)) then return {''} end
end
redis.call('HSET', KEYS[1], ARGV[3], ARGV[4])
return {'1'}
