# churn.rb SECONDS: makes, runs and frees methods of one shape, so that they take each other's addresses.
# call_N calls the one whose name, file and line are given by the three bits of N.

def make(number)
  before, after = number & 4 != 0 ? ["\n", ""] : ["", "\n"]
  made = Class.new
  made.class_eval("def a_function_that_was_made_#{number & 1}(n)\n#{before} n -= 1 while n > 0\n#{after} end",
                  "/a/folder/of/made/code/file_#{number >> 1 & 1}")
  made.new
end

8.times { |number| eval "def call_#{number}() = make(#{number}).a_function_that_was_made_#{number & 1}(20000)" }
until Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) > ARGV[0].to_f
  [0, 1, 3, 2, 6, 7, 5, 4].each { |number| send("call_#{number}") } # one bit changes at a time
  GC.start(full_mark: false)
end
