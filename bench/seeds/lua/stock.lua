local stock = {bolt = 4, nut = 2.5, "spare"}
local function total(t, ...)
  local sum = select("#", ...)
  for name, count in pairs(t) do
    if type(count) == "number" then sum = sum + count * #name end
  end
  return sum
end
for i = 1, 3 do table.insert(stock, string.format("%d:%s", i, math.floor(total(stock, i)))) end
return table.concat(stock, ","):gsub("%d+", "<%0>")
