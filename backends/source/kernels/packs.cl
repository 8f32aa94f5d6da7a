// A pack is a thread's WIDTH elements of a tensor, of which the first `room` exist. Whether one access can move
// it depends on the tensor's offset, which is an argument, so that all slices share a kernel.

#define LOAD_PACK(Pack, pack, offset, first)                                              \
  if (offset % WIDTH == 0) {                                                              \
    pack = *(GLOBAL const Pack*)&first;                                                   \
  } else {                                                                                \
    UNROLLED for (i32 w = 0; w < WIDTH; ++w) pack.at[w] = (&first)[LESSER(w, room - 1)];  \
  }

// `element` lies `ahead` past the first.
#define STORE_PACK(Pack, pack, is_aligned, element)           \
  if (is_aligned && room >= WIDTH) {                          \
    const i32 ahead = 0;                                      \
    *(GLOBAL Pack*)&element = pack;                           \
  } else {                                                    \
    UNROLLED for (i32 ahead = 0; ahead < WIDTH; ++ahead) {    \
      if (ahead < room) element = pack.at[ahead];             \
    }                                                         \
  }

// The two parts of a complex number are two tensors, whose addresses are arguments too.
#define IS_A_PAIR(Pair, first, second) (&first + 1 == &second && (size_t)&first % sizeof(Pair) == 0)

#define LOAD_PAIR(Pair, pair, first, second) \
  if (IS_A_PAIR(Pair, first, second)) {      \
    pair = *(GLOBAL const Pair*)&first;      \
  } else {                                   \
    pair.at[0] = first;                      \
    pair.at[1] = second;                     \
  }

#define STORE_PAIR(Pair, first, real, second, imaginary) \
  if (IS_A_PAIR(Pair, first, second)) {                  \
    const Pair pair = {{real, imaginary}};               \
    *(GLOBAL Pair*)&first = pair;                        \
  } else {                                               \
    first = real;                                        \
    second = imaginary;                                  \
  }
