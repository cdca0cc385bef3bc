-- Spends its time in inner, beneath outer. Both have frames only on Haskell's own stack.
module Main (main, outer, inner) where

{-# NOINLINE inner #-}
inner :: Int -> Int -> Int
inner steps state
  | steps == 0 = state
  | otherwise = inner (steps - 1) $! state * state + steps

{-# NOINLINE outer #-}
outer :: Int -> Int
outer steps = negate (inner steps 3)

main :: IO ()
main = print (outer 150000000)
