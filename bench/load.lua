-- For wrk: posts its argument with a random id in place of each ID, and ends by printing the calls made, those
-- that gave rows, and the microseconds taken.

local template, only_thread
answered = 0

function setup(thread)
  only_thread = thread
end

function init(arguments)
  template = arguments[1]
end

function request()
  local body = template:gsub("%f[%u]ID%f[%U]", math.random(0, 98000))
  return wrk.format("POST", nil, nil, body)
end

function response(status, _, body)
  if status == 200 and body:find("Invoice number", 1, true) then
    answered = answered + 1
  end
end

function done(summary)
  print(string.format("%d %d %d", summary.requests, only_thread:get("answered"), summary.duration))
end
