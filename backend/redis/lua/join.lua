for i = 1, count do
  local score = redis.pcall('ZSCORE', KEYS[i], id)
  if type(score) == 'table' then
    answers[i] = '!' .. score.err
  else
    answers[i] = ''
    extend(KEYS[i], tonumber(score) or 0)
    if index then redis.call('SADD', index, KEYS[i]) end
  end
end
if index then redis.call('PEXPIRE', index, ttl) end
return answers
