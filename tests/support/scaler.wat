;; An Extism plug-in for autoscalers. `scale` asks for the number that follows the text of config "after" in the
;; request, plus config "plus". `count` asks for the number of calls so far. The other exports misbehave.
(module
  (import "extism:host/env" "input_length" (func $input_length (result i64)))
  (import "extism:host/env" "input_offset" (func $input_offset (result i64)))
  (import "extism:host/env" "alloc" (func $alloc (param i64) (result i64)))
  (import "extism:host/env" "length" (func $length (param i64) (result i64)))
  (import "extism:host/env" "load_u8" (func $load (param i64) (result i32)))
  (import "extism:host/env" "store_u8" (func $store (param i64 i32)))
  (import "extism:host/env" "config_get" (func $config_get (param i64) (result i64)))
  (import "extism:host/env" "output_set" (func $output_set (param i64 i64)))
  (import "wasi_snapshot_preview1" "environ_sizes_get" (func $environ_sizes (param i32 i32) (result i32)))
  (memory (export "memory") 1)
  (global $calls (mut i32) (i32.const 0))
  (data (i32.const 0) "after")
  (data (i32.const 8) "plus")
  (data (i32.const 16) "{\"response\":{\"scale\":true,\"replicas\":          }}")

  ;; Copies bytes of our memory into Extism's.
  (func $share (param $from i32) (param $size i32) (result i64) (local $block i64) (local $at i32)
    (local.set $block (call $alloc (i64.extend_i32_u (local.get $size))))
    (loop $next
      (call $store (i64.add (local.get $block) (i64.extend_i32_u (local.get $at)))
        (i32.load8_u (i32.add (local.get $from) (local.get $at))))
      (br_if $next (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $size))))
    (local.get $block))

  (func $number (param $at i64) (param $end i64) (result i32) (local $sum i32) (local $digit i32)
    (block $done
      (loop $next
        (br_if $done (i64.ge_u (local.get $at) (local.get $end)))
        (br_if $done (i32.gt_u (local.tee $digit (i32.sub (call $load (local.get $at)) (i32.const 48))) (i32.const 9)))
        (local.set $sum (i32.add (i32.mul (local.get $sum) (i32.const 10)) (local.get $digit)))
        (local.set $at (i64.add (local.get $at) (i64.const 1)))
        (br $next)))
    (local.get $sum))

  ;; The position just past the first `text` between `at` and `end`. Traps if there is none.
  (func $past (param $text i64) (param $at i64) (param $end i64) (result i64) (local $matched i64)
    (loop $next
      (if (i64.ge_u (i64.add (local.get $at) (local.get $matched)) (local.get $end)) (then unreachable))
      (if (i32.eq (call $load (i64.add (local.get $at) (local.get $matched)))
                  (call $load (i64.add (local.get $text) (local.get $matched))))
        (then (local.set $matched (i64.add (local.get $matched) (i64.const 1))))
        (else (local.set $matched (i64.const 0)) (local.set $at (i64.add (local.get $at) (i64.const 1)))))
      (br_if $next (i64.lt_u (local.get $matched) (call $length (local.get $text)))))
    (i64.add (local.get $at) (local.get $matched)))

  (func $reply (param $replicas i32) (result i32) (local $at i32)
    (memory.fill (i32.const 53) (i32.const 32) (i32.const 10))
    (local.set $at (i32.const 63))
    (loop $next
      (i32.store8 (local.tee $at (i32.sub (local.get $at) (i32.const 1)))
        (i32.add (i32.const 48) (i32.rem_u (local.get $replicas) (i32.const 10))))
      (br_if $next (local.tee $replicas (i32.div_u (local.get $replicas) (i32.const 10)))))
    (call $output_set (call $share (i32.const 16) (i32.const 49)) (i64.const 49))
    (i32.const 0))

  (func (export "scale") (result i32) (local $after i64) (local $plus i64) (local $end i64)
    (local.set $after (call $config_get (call $share (i32.const 0) (i32.const 5))))
    (local.set $plus (call $config_get (call $share (i32.const 8) (i32.const 4))))
    (local.set $end (i64.add (call $input_offset) (call $input_length)))
    (call $reply (i32.add
      (call $number (call $past (local.get $after) (call $input_offset) (local.get $end)) (local.get $end))
      (call $number (local.get $plus) (i64.add (local.get $plus) (call $length (local.get $plus)))))))

  (func (export "count") (result i32)
    (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
    (call $reply (global.get $calls)))

  (func (export "variables") (result i32)
    (drop (call $environ_sizes (i32.const 128) (i32.const 132)))
    (call $reply (i32.load (i32.const 128))))

  (func (export "spin") (result i32) (loop $forever (br $forever)) (i32.const 0))

  (func (export "hog") (result i32) (drop (memory.grow (i32.const 4096))) (call $reply (i32.const 1)))

  (func (export "flood") (result i32)
    (call $output_set (call $alloc (i64.const 2000000)) (i64.const 2000000))
    (i32.const 0))

  (func (export "trap") (result i32) unreachable))
