-- tostring and .. keep only 14 digits.
local function decimal(number)
  return string.format('%.0f', number)
end

-- The cap keeps a foreign expiry within a Go duration.
local function remaining(expires)
  return decimal(math.min(expires - now, 1e12))
end
