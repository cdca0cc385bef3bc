-- Sleeps, computes between two markers in its eventlog, and sleeps again. It makes garbage on the way.
import Control.Concurrent (threadDelay)
import Control.Exception (evaluate)
import Control.Monad (when)
import Debug.Trace (traceMarkerIO)
import System.CPUTime (getCPUTime)

burnUntil :: Integer -> IO ()
burnUntil picoseconds = do
  now <- getCPUTime
  _ <- evaluate (length (show (product [1 .. 2000 + now `mod` 7])))
  when (now < picoseconds) (burnUntil picoseconds)

main :: IO ()
main = do
  threadDelay 200000
  traceMarkerIO "begin"
  burnUntil 400000000000
  traceMarkerIO "end"
  threadDelay 200000
