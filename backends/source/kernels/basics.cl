#define UNROLLED _Pragma("unroll")
#define LESSER(a, b) ((a) < (b) ? (a) : (b))

FUNCTION float from_bfloat16(u16 x) { return BITS_FLOAT((i32)((u32)x << 16)); }
FUNCTION u16 to_bfloat16(float x) {
  const u32 bits = (u32)FLOAT_BITS(x);
  return (u16)((x != x ? bits | 0x400000u : bits + 0x7FFFu + ((bits >> 16) & 1u)) >> 16);
}
