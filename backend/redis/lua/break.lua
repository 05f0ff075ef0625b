local holder, token = read(KEYS[1])
if holder == nil then return {'!' .. token} end
return {holder and token == ARGV[1] and free(KEYS[1]) or ''}
