-- Answers 1 for each group that the session is in, and extends the membership unless the lease is 0.
for i = 1, count do
  local expires = tonumber((redis.pcall('ZSCORE', KEYS[i], id))) or 0
  answers[i] = expires > now and '1' or ''
  if expires > now and lease ~= '0' then extend(KEYS[i], expires) end
end
return answers
