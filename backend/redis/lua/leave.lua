for i = 1, count do
  answers[i] = ''
  if type(redis.pcall('ZSCORE', KEYS[i], id)) == 'string' then redis.call('ZREM', KEYS[i], id) end
end
if index then redis.call('SREM', index, unpack(KEYS, 1, count)) end
return answers
