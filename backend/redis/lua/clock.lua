-- Shared: reads the clock for a script that grants. clock is the time in microseconds and attempt in milliseconds, both
-- as text. now is attempt as a number. full is when a grant runs out, and deadline is that as text. Uses call and lease
-- from admit_together.lua or admit_by_slot.lua.
local format, time = string.format, call('TIME')
-- The time in microseconds is put together as text, since Lua prints only 14 digits of a number.
local clock = time[1] .. (#time[2] == 6 and time[2] or format('%06d', time[2]))
local attempt = string.sub(clock, 1, -4)
local now = attempt + 0
local full = now + lease
-- Printed in two halves, since %d may hold only 32 bits, and %f is slow.
local deadline = format('%d%09d', full / 1e9, full % 1e9)
