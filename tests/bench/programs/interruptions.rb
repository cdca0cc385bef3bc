# interruptions.rb MILLISECONDS: as interruptions.c, under 30 calls of distinct methods from six files.
SHORTEST_GAP = 2000

def handle_request_0
  gaps, last = [], Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
  stop = last + ARGV[0].to_i * 1_000_000
  while last < stop
    now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
    gaps << last << now - last if now - last > SHORTEST_GAP
    last = now
  end
  gaps.each_slice(2) { |gap| puts gap.join(" ") }
end

(1..28).each do |level|
  Object.class_eval("def handle_request_#{level}\n#{" x = 1.to_s.size\n" * 10} handle_request_#{level - 1}\nend",
                    "/srv/shop/vendor/bundle/gems/shop/lib/module_#{level / 5}.rb")
end
handle_request_28
