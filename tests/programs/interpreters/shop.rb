# shop.rb SCENE MILLISECONDS [wait]: spends that CPU time in total, by way of the scene and of C code.
CLOCK = Process::CLOCK_THREAD_CPUTIME_ID

class Cart
  def total(seconds)
    turns, start = 0, Process.clock_gettime(CLOCK)
    nil while (turns += 1) % 4096 != 0 || Process.clock_gettime(CLOCK) < start + seconds / 2 # mark: first
    nil while (turns += 1) % 4096 != 0 || Process.clock_gettime(CLOCK) < start + seconds # mark: second
  end
end

def price(seconds)
  Cart.new.total(seconds) # mark: price
  0
end

def checkout
  # The first two rounds fill the caches, without which Ruby 3.1 compiles nothing.
  [0.0, 0.0, ARGV[1].to_f / 1000].sort_by(&method(:price)) # mark: checkout
end

def plain
  checkout # mark: plain
end

def thread
  Thread.new { checkout }.join # mark: thread
end

def fiber
  Fiber.new { checkout }.resume # mark: fiber
end

def forked
  unless fork
    checkout # mark: fork
    exit!(0)
  end
  Process.wait
end

def nap
  sleep 0.01 # mark: nap
end

def doze
  sleep 0.03 # mark: doze
end

def sleeping
  5.times { nap; doze }
end

if ARGV.last == "wait"
  puts "ready"
  $stdout.flush
  $stdin.read
end
send({ "fork" => "forked", "sleep" => "sleeping" }.fetch(ARGV[0], ARGV[0])) # mark: main
