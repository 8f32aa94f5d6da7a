#include "frontends/blas/call.hpp"

#include <cstring>
#include <utility>

namespace shunt::blas {
namespace {

constexpr size_t most_words = 24;

/// CBLAS's constants for a kind of mode count up from `first`, in the order of `letters`.
struct CblasMode {
  int first;
  const char* letters;
};

CblasMode cblas_mode(const Routine& routine, int index) {
  const char* choices = routine.modes;
  for (int i = 0; i < index; ++i) choices = std::strchr(choices, ' ') + 1;
  if (choices[0] == 'L') return {cblas::left, "LR"};
  if (choices[0] == 'U') return {121, "UL"};
  return choices[1] == 'U' ? CblasMode{131, "NU"} : CblasMode{cblas::not_transposed, "NTC"};
}

char read_mode(const Original& original, int index, Word word) {
  char letter = '?';
  if (original.is_cblas) {
    const auto [first, letters] = cblas_mode(*original.routine, index);
    const size_t place = static_cast<uint32_t>(word.integer) - static_cast<uint32_t>(first);
    if (place < std::strlen(letters)) letter = letters[place];
  } else {
    letter = *static_cast<const char*>(word.pointer);
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  return letter == 'C' && !original.is_complex() && original.routine->id != Id::ormqr ? 'T' : letter;
}

bool is_by_value(const Original& original, bool is_complex) { return original.is_cblas && !is_complex; }

void read_scalar(const Original& original, Word word, bool is_complex, double (&parts)[2]) {
  const void* number = is_by_value(original, is_complex) ? &word : word.pointer;
  parts[0] = original.real_at(number);
  parts[1] = is_complex ? original.real_at(number, 1) : 0;
}

void flip(char& mode, char one, char other) {
  if (mode == one || mode == other) mode = mode == one ? other : one;
}

// Read column by column, a row-major matrix is its transpose. So the whole equation is transposed.
void turn_column_major(Id id, Call& call) {
  if (id == Id::gemm) {
    std::swap(call.modes[0], call.modes[1]);
    std::swap(call.sizes[0], call.sizes[1]);
    std::swap(call.matrices[0], call.matrices[1]);
  } else if (routine_of(id).work == Work::by_side) {
    flip(call.modes[0], 'L', 'R');
    flip(call.modes[1], 'U', 'L');
    std::swap(call.sizes[0], call.sizes[1]);
  } else {
    flip(call.modes[0], 'U', 'L');
    flip(call.modes[1], 'N', id == Id::herk || id == Id::her2k ? 'C' : 'T');
    if (id == Id::her2k) call.alpha[1] = -call.alpha[1];
  }
}

/// How many of each kind of parameter have gone by.
struct Counts {
  int modes = 0;
  int sizes = 0;
  int matrices = 0;
  int workspaces = 0;
  int others = 0;
};

}  // namespace

bool is_query(const Original& original, const Word* words) {
  const std::string_view parameters = original.routine->parameters;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i] == 'w' && original.integer_at(words[i].pointer) == -1) return true;
  }
  return false;
}

Call read_call(const Original& original, const Word* words) {
  const int layout = original.is_cblas ? static_cast<int>(words++->integer) : cblas::column_major;
  Call call{.alpha = {1, 0}};
  Counts seen;
  for (const char letter : original.routine->parameters) {
    const Word word = *words++;
    switch (letter) {
      case 'c':
        call.modes[seen.modes] = read_mode(original, seen.modes, word);
        ++seen.modes;
        break;
      case 'n': call.sizes[seen.sizes++] = original.integer_in(word, original.is_cblas); break;
      case 'a':
      case 'A': read_scalar(original, word, letter == 'a' && original.is_complex(), call.alpha); break;
      case 'b':
      case 'B': read_scalar(original, word, letter == 'b' && original.is_complex(), call.beta); break;
      case 'm': call.matrices[seen.matrices++] = {word.pointer, original.integer_at(words->pointer)}; break;
      case 'M': call.matrices[seen.matrices].data = word.pointer; break;
      case 'l': call.matrices[seen.matrices++].length = original.integer_in(word, original.is_cblas); break;
      case 'w':
        call.workspaces[seen.workspaces++].length = original.integer_in(word, original.is_cblas);
        break;
      case 'P': call.pivots = word.pointer; break;
      case 'V': call.others[seen.others++] = word.pointer; break;
      case 'i': call.info = word.pointer; break;
      default: call.workspaces[seen.workspaces].data = word.pointer; break;
    }
  }
  if (layout == cblas::row_major) {
    turn_column_major(original.routine->id, call);
  } else if (layout != cblas::column_major) {
    call.modes[0] = '?';
  }
  const Routine& routine = *original.routine;
  call.wanted = routine.has_a_range() && call.modes[1] == 'V' ? 1 : call.sizes[0];
  if (routine.has_a_range() && call.modes[1] == 'I') {
    call.first_wanted = original.integer_at(call.others[place_of(routine, range_il)]) - 1;
    call.wanted = original.integer_at(call.others[place_of(routine, range_iu)]) - call.first_wanted;
  }
  return call;
}

void make_call(const Original& original, const Call& call) {
  Call own = call;  // Fortran takes everything by address
  float narrow_alpha[]{static_cast<float>(call.alpha[0]), static_cast<float>(call.alpha[1])};
  float narrow_beta[]{static_cast<float>(call.beta[0]), static_cast<float>(call.beta[1])};
  const auto integer = [&](int64_t& value) {
    return original.is_cblas ? Word{.integer = value} : Word{&value};
  };
  const auto scalar = [&](double* wide, float* narrow, bool is_complex) {
    if (!is_by_value(original, is_complex)) return original.is_double() ? Word{wide} : Word{narrow};
    return original.is_double() ? Word{.wide = *wide} : Word{.narrow = *narrow};
  };
  const auto mode = [&](int index) {
    if (!original.is_cblas) return Word{&own.modes[index]};
    const auto [first, letters] = cblas_mode(*original.routine, index);
    return Word{.integer = first + (std::strchr(letters, own.modes[index]) - letters)};
  };

  Word words[most_words];
  Word* word = words;
  if (original.is_cblas) word++->integer = cblas::column_major;
  Counts seen;
  for (const char letter : original.routine->parameters) {
    switch (letter) {
      case 'c': *word = mode(seen.modes++); break;
      case 'n': *word = integer(own.sizes[seen.sizes++]); break;
      case 'a':
      case 'A': *word = scalar(own.alpha, narrow_alpha, letter == 'a' && original.is_complex()); break;
      case 'b':
      case 'B': *word = scalar(own.beta, narrow_beta, letter == 'b' && original.is_complex()); break;
      case 'm': word->pointer = own.matrices[seen.matrices++].data; break;
      case 'M': word->pointer = own.matrices[seen.matrices].data; break;
      case 'l': *word = integer(own.matrices[seen.matrices++].length); break;
      case 'w': *word = integer(own.workspaces[seen.workspaces++].length); break;
      case 'P': word->pointer = own.pivots; break;
      case 'V': word->pointer = own.others[seen.others++]; break;
      case 'i': word->pointer = own.info; break;
      default: word->pointer = own.workspaces[seen.workspaces].data; break;
    }
    ++word;
  }
  original.forward(words);
}

}  // namespace shunt::blas
