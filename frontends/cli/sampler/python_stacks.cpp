#include "frontends/cli/sampler/python_stacks.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <cstring>
#include <string_view>

namespace shunt::cli {
namespace {

// These are the same in all four versions.
constexpr uint64_t next_of_a_thread = 8;
constexpr uint64_t instruction_of_a_frame = 56;
constexpr uint64_t file_of_code = 112;
constexpr uint64_t name_of_code = 120;
constexpr uint64_t line_table_of_code = 136;
constexpr uint64_t type_of_an_object = 8;
constexpr uint64_t name_of_a_type = 24;
constexpr uint64_t length_of_an_object = 16;
constexpr uint64_t data_of_bytes = 32;
constexpr uint64_t state_of_a_string = 32;

/// A piece of another process's memory. It is empty if that could not be read, and then gives zeros.
class Copy {
 public:
  Copy(pid_t process, uint64_t address, uint64_t length) {
    constexpr uint64_t longest = 1 << 20;
    if (address == 0 || length > longest) return;
    bytes.resize(length);
    const iovec here{bytes.data(), length};
    const iovec there{reinterpret_cast<void*>(address), length};  // NOLINT(performance-no-int-to-ptr)
    if (process_vm_readv(process, &here, 1, &there, 1, 0) != static_cast<ssize_t>(length)) bytes.clear();
  }

  template <class Field = uint64_t>
  [[nodiscard]] Field at(uint64_t offset) const {
    Field field{};
    if (offset + sizeof field <= bytes.size()) std::memcpy(&field, &bytes[offset], sizeof field);
    return field;
  }

  std::string bytes;
};

uint64_t word_in(pid_t process, uint64_t address) { return Copy(process, address, 8).at(0); }

void append_utf8(std::string& text, uint32_t character) {
  const int more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  text += static_cast<char>((more > 0 ? 0xFF80U >> more : 0) | (character >> (6 * more)));
  for (int left = more - 1; left >= 0; --left)
    text += static_cast<char>(0x80 | ((character >> (6 * left)) & 0x3F));
}

/// The format is that of `co_linetable`, which CPython describes in InternalDocs/code_objects.md.
int line_in(std::string_view table, int first_line, int64_t instruction) {
  enum : uint8_t { same_line = 10, two_lines_on = 12, no_columns = 13, long_form = 14 };
  auto line = static_cast<uint32_t>(first_line);
  for (size_t at = 0; at < table.size() && instruction >= 0; ++at) {
    const auto head = static_cast<uint8_t>(table[at]);
    if (head < 0x80) continue;
    const unsigned form = (head >> 3U) & 15U;
    if (form >= same_line && form <= two_lines_on) line += form - same_line;
    if (form == no_columns || form == long_form) {
      uint32_t step = 0;
      for (uint32_t shift = 0, byte = 64; (byte & 64) != 0 && shift < 30 && ++at < table.size(); shift += 6) {
        byte = static_cast<uint8_t>(table[at]);
        step |= (byte & 63) << shift;
      }
      line += (step & 1) != 0 ? -(step >> 1) : step >> 1;
    }
    instruction -= (head & 7) + 1;
  }
  return static_cast<int>(line);
}

bool is_installed(std::string_view file) {
  constexpr std::array marks{"/site-packages/", "/dist-packages/", "/lib/python3.",
                             "/lib64/python3.", "/shunt/startup/", "<frozen "};
  return std::ranges::any_of(marks, [&](const char* mark) { return file.find(mark) != file.npos; });
}

}  // namespace

std::optional<PythonStacks> PythonStacks::of(pid_t process, uint64_t runtime, uint64_t version) {
  const uint64_t release = word_in(process, version) >> 16;
  if (release == 0x30B) return PythonStacks(process, runtime, {40, 16, 160, 56, 8, 32, 48, 72, 184, 48, 72});
  if (release == 0x30C) return PythonStacks(process, runtime, {40, 72, 144, 56, 0, 0, 8, 68, 192, 40, 56});
  // From 3.13 on, the runtime begins with a table for debuggers, and private members may move in any release.
  const Copy table(process, runtime, 80);
  const bool lacks_the_gil = table.at(16) != 0;
  if ((release != 0x30D && release != 0x30E) || !table.bytes.starts_with("xdebugpy") || lacks_the_gil)
    return std::nullopt;
  return PythonStacks(
      process, runtime,
      {table.at(40), table.at(72), 160, 72, std::nullopt, 0, 8, 68, release == 0x30D ? 200U : 208U, 40, 56});
}

uint64_t PythonStacks::innermost_frame_of(pid_t thread) const {
  constexpr int most_threads = 1024;
  const uint64_t interpreter = word_in(process_, runtime_ + layout_.interpreters);
  uint64_t frame = 0;
  // The list ends with the oldest.
  uint64_t next = word_in(process_, interpreter + layout_.threads);
  for (int seen = 0; next != 0 && seen < most_threads; ++seen) {
    const Copy state(process_, next, layout_.thread_id + 8);
    frame = state.at(layout_.frame);
    next = state.at<pid_t>(layout_.thread_id) == thread ? 0 : state.at(next_of_a_thread);
  }
  return layout_.frame_in_c_frame ? word_in(process_, frame + *layout_.frame_in_c_frame) : frame;
}

std::string PythonStacks::text_at(uint64_t string) const {
  constexpr uint64_t longest = 4096;
  const Copy head(process_, string, state_of_a_string + 1);
  const uint64_t length = head.at(length_of_an_object);
  const unsigned state = head.at<uint8_t>(state_of_a_string);
  const uint64_t width = (state >> 2) & 7;
  const bool is_compact = (state & 32) != 0;
  const bool is_ascii = (state & 64) != 0;
  if (!is_compact || length > longest || (width != 1 && width != 2 && width != 4)) return "";
  const Copy data(process_, string + (is_ascii ? layout_.ascii_characters : layout_.other_characters),
                  length * width);
  std::string text;
  for (size_t at = 0; at < data.bytes.size(); at += width) {
    append_utf8(text, width == 1   ? data.at<uint8_t>(at)
                      : width == 2 ? data.at<uint16_t>(at)
                                   : data.at<uint32_t>(at));
  }
  return text;
}

const PythonStacks::Code* PythonStacks::code_at(uint64_t address) {
  const Copy object(process_, address, line_table_of_code + 8);
  const uint64_t table = object.at(line_table_of_code);
  const std::array key{address, object.at(file_of_code), object.at(name_of_code), table};
  if (const auto known = codes_.find(key); known != codes_.end()) return &known->second;
  // The program goes on running, so the frame may have ended, and something else lie where its code was.
  const uint64_t type_name = word_in(process_, object.at(type_of_an_object) + name_of_a_type);
  if (Copy(process_, type_name, sizeof "code").bytes != std::string_view("code", sizeof "code"))
    return nullptr;
  Code code{text_at(object.at(file_of_code)), text_at(object.at(name_of_code))};
  if (code.file.empty() || code.name.empty()) return nullptr;
  code.line_table =
      Copy(process_, table + data_of_bytes, word_in(process_, table + length_of_an_object)).bytes;
  code.first_line = object.at<int>(layout_.first_line);
  code.is_installed = is_installed(code.file);
  return &codes_.emplace(key, std::move(code)).first->second;
}

std::optional<PythonStacks::Place> PythonStacks::place_of(pid_t thread) {
  constexpr int most_frames = 256;
  constexpr size_t most_codes = 4096;
  if (codes_.size() > most_codes) codes_.clear();
  std::optional<Place> place;
  bool is_importing = false;
  uint64_t next = innermost_frame_of(thread);
  for (int depth = 0; next != 0 && depth < most_frames; ++depth) {
    const Copy frame(process_, next, instruction_of_a_frame + 8);
    next = frame.at(layout_.caller);
    // Python 3.14 keeps a mark in the lowest bit.
    const uint64_t address = frame.at(layout_.code) & ~uint64_t{1};
    const Code* code = code_at(address);
    // The frames by which C calls Python have no code, or in 3.12 a made-up one.
    if (code == nullptr || code->file == "<shim>") continue;
    is_importing = is_importing || code->file.starts_with("<frozen importlib");
    // Libraries make such code with `exec`. It is the program's own only if no library has called it.
    const bool is_from_a_string = code->file == "<string>";
    const bool was_from_a_string = place && place->file == "<string>";
    if (place && (is_from_a_string ? was_from_a_string : code->is_installed && !was_from_a_string)) continue;
    const auto offset =
        static_cast<int64_t>(frame.at(instruction_of_a_frame) - address - layout_.instructions);
    place = {code->file, line_in(code->line_table, code->first_line, offset / 2), code->name};
    if (!code->is_installed && !is_from_a_string) break;
  }
  if (place) place->is_importing = is_importing;
  return place;
}

}  // namespace shunt::cli
