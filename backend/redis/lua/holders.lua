local answers = {}
for i, key in ipairs(KEYS) do
  local holder, token, expires = read(key)
  answers[i] = holder and held(holder, token, expires) or holder == nil and '!' .. token or ''
end
return answers
