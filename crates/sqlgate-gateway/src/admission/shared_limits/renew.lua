-- Renews leases, and restores any that Redis has lost. KEYS: the set of each. ARGV: the id of each, then their length.
local time = redis.call('TIME')
local length = ARGV[#ARGV]
local ends = time[1] * 1000 + math.floor(time[2] / 1000) + length
for i, leases in ipairs(KEYS) do
  redis.call('ZADD', leases, ends, ARGV[i])
  redis.call('PEXPIRE', leases, length)
end
return 0
