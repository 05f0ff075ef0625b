-- Shared: decimal writes a whole number in full, where tostring and .. keep only 14 digits.
local function decimal(number)
  return string.format('%.0f', number)
end

-- Returns the milliseconds until an expiry, capped so that one written by another program fits a Go duration.
-- Uses now from now.lua.
local function remaining(expires)
  return decimal(math.min(expires - now, 1e12))
end
