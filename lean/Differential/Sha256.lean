/-! SHA-256 (FIPS 180-4), the hash that the model is run with. No theorem depends on it. -/

namespace Differential.Sha256

def initial : Array UInt32 := #[
  0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19]

def rounds : Array UInt32 := #[
  0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
  0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
  0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
  0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
  0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
  0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
  0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
  0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2]

def rotate (word bits : UInt32) : UInt32 := word >>> bits ||| word <<< (32 - bits)

def bigEndian (length number : Nat) : List UInt8 :=
  (List.range length).reverse.map fun index => (number >>> (8 * index)).toUInt8

def schedule (block : Array UInt8) : Array UInt32 := Id.run do
  let mut words : Array UInt32 := Array.ofFn fun index : Fin 16 =>
    block.foldl (fun (word : UInt32) byte => word <<< 8 ||| byte.toUInt32) 0
      (4 * index) (4 * index + 4)
  for index in [16:64] do
    let (x, y) := (words[index - 15]!, words[index - 2]!)
    words := words.push <| words[index - 16]! + words[index - 7]!
      + (rotate x 7 ^^^ rotate x 18 ^^^ x >>> 3) + (rotate y 17 ^^^ rotate y 19 ^^^ y >>> 10)
  return words

def compress (state : Array UInt32) (block : Array UInt8) : Array UInt32 :=
  let round (v : Array UInt32) (added : UInt32) :=
    let (a, b, c, e, f, g) := (v[0]!, v[1]!, v[2]!, v[4]!, v[5]!, v[6]!)
    let t := v[7]! + (rotate e 6 ^^^ rotate e 11 ^^^ rotate e 25) + (e &&& f ^^^ ~~~e &&& g) + added
    let u := (rotate a 2 ^^^ rotate a 13 ^^^ rotate a 22) + (a &&& b ^^^ a &&& c ^^^ b &&& c)
    #[t + u, a, b, c, v[3]! + t, e, f, g]
  state.zipWith (· + ·) ((rounds.zipWith (· + ·) (schedule block)).foldl round state)

def hash (message : List UInt8) : List UInt8 :=
  let zeros := List.replicate ((119 - message.length % 64) % 64) 0
  let padded := (message ++ 0x80 :: zeros ++ bigEndian 8 (8 * message.length)).toArray
  let state := (List.range (padded.size / 64)).foldl (init := initial) fun state index =>
    compress state (padded.extract (64 * index) (64 * index + 64))
  state.toList.flatMap (bigEndian 4 ·.toNat)

end Differential.Sha256
