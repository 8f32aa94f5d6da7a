#include "frontends/numpy/statements/bytecode.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "frontends/numpy/statements/interpreter.hpp"
#include "frontends/numpy/statements/words.hpp"

namespace shunt::numpy {
namespace {

constexpr int keeps_its_argument = -1;

struct OpcodeRow {
  Action action;
  std::string_view names;  ///< a name that ends in `*` stands for all that begin so
  int argument = keeps_its_argument;
};

// The first row that has a name counts.
constexpr OpcodeRow opcode_rows[]{
    {Action::attribute, "LOAD_ATTR LOAD_METHOD LOAD_SUPER_ATTR LOAD_SPECIAL BEFORE_WITH"},
    {Action::attribute_assignment, "STORE_ATTR", 2},
    {Action::attribute_assignment, "DELETE_ATTR", 1},
    {Action::subscript, "BINARY_SUBSCR"},
    {Action::deletion, "DELETE_SUBSCR"},
    {Action::assignment, "STORE_SUBSCR"},
    {Action::slice, "BINARY_SLICE"},
    {Action::slice_assignment, "STORE_SLICE"},
    {Action::arithmetic, "BINARY_OP"},
    {Action::comparison, "COMPARE_OP"},
    {Action::negation, "UNARY_NEGATIVE"},
    {Action::inversion, "UNARY_INVERT"},
    {Action::truth,
     "TO_BOOL UNARY_NOT JUMP_IF_* POP_JUMP_IF_TRUE POP_JUMP_IF_FALSE POP_JUMP_FORWARD_IF_TRUE "
     "POP_JUMP_FORWARD_IF_FALSE POP_JUMP_BACKWARD_IF_TRUE POP_JUMP_BACKWARD_IF_FALSE"},
    {Action::reading, "UNARY_POSITIVE FORMAT_VALUE FORMAT_SIMPLE CONVERT_VALUE", 1},
    {Action::reading, "FORMAT_WITH_SPEC", 2},
    {Action::membership, "CONTAINS_OP"},
    {Action::iteration,
     "GET_ITER GET_YIELD_FROM_ITER FOR_ITER UNPACK_SEQUENCE UNPACK_EX LIST_EXTEND SET_UPDATE", 0},
    {Action::iteration, "SEND", 1},
    {Action::call, "CALL"},
    {Action::call_with_names, "CALL_KW"},
    {Action::unpacking_call, "CALL_FUNCTION_EX"},
    {Action::harmless,
     "BUILD_* CACHE CHECK_EXC_MATCH COPY COPY_FREE_VARS DELETE_DEREF DELETE_FAST DELETE_GLOBAL DELETE_NAME "
     "DICT_MERGE DICT_UPDATE END_FOR END_SEND EXTENDED_ARG IMPORT_FROM IMPORT_NAME IS_OP JUMP_* KW_NAMES "
     "LIST_APPEND LIST_TO_TUPLE LOAD_* MAKE_CELL MAKE_FUNCTION MAP_ADD NOP NOT_TAKEN POP_* PRECALL PUSH_* "
     "RAISE_VARARGS RERAISE RESUME RETURN_* SET_ADD SET_FUNCTION_ATTRIBUTE STORE_DEREF STORE_FAST* "
     "STORE_GLOBAL "
     "STORE_NAME SWAP YIELD_VALUE"},
};

struct Opcode {
  std::string name;
  const OpcodeRow* row = nullptr;
  bool jumps = false;
  bool falls_through = true;
};

struct Python {
  std::array<Opcode, 256> opcodes;
  std::string library;
  std::vector<std::string> packages;
  std::unordered_map<PyObject*, Code> codes;
};
Python& python = *new Python;

Origin origin_of(std::string_view file) {
  if (file.find("/_shunt_numpy/") != std::string_view::npos) return Origin::shunt;
  const size_t folder = std::min(file.rfind("/site-packages/"), file.rfind("/dist-packages/"));
  if (folder == std::string_view::npos) {
    if (!file.starts_with(python.library) && !file.starts_with("<frozen ")) return Origin::user;
    return file.ends_with("warnings.py") ? Origin::warnings : Origin::library;
  }
  const std::string_view path = file.substr(file.find('/', folder + 1) + 1);
  if (std::ranges::count(python.packages, path.substr(0, path.find_first_of("/."))) > 0) return Origin::user;
  return has_word("numpy/* scipy/fft/* scipy/sparse/*", path) ? Origin::numpy : Origin::library;
}

std::string bytes_in(PyObject* code, const char* attribute) {
  const Object bytes(PyObject_GetAttrString(code, attribute));
  return bytes ? std::string(PyBytes_AsString(bytes.get()), static_cast<size_t>(PyBytes_Size(bytes.get())))
               : "";
}

/// Follows the jumps from the start and from each handler, as the compiler does to size the stack.
class Decoder {
 public:
  explicit Decoder(PyObject* code)
      : code_(code),
        units_(bytes_in(code, "co_code")),
        instructions_(units_.size() / 2),
        depths_(units_.size() / 2, -1) {}

  std::vector<Instruction> decode() && {
    reach(0, 0);
    reach_handlers();
    while (!unvisited_.empty()) {
      const int first = unvisited_.back();
      unvisited_.pop_back();
      visit(first);
    }
    const Object size(PyObject_GetAttrString(code_, "co_stacksize"));
    // Bytecode that a tool has written need not keep the rules.
    if (!is_sound_ || !size || std::ranges::max(depths_) > PyLong_AsLong(size.get()) + 1)
      std::ranges::fill(instructions_, Instruction{});
    return std::move(instructions_);
  }

 private:
  [[nodiscard]] int byte_at(int index) const {
    return static_cast<uint8_t>(units_[static_cast<size_t>(index)]);
  }
  [[nodiscard]] const Opcode& opcode_at(int unit) const {
    return python.opcodes[static_cast<size_t>(byte_at(2 * unit))];
  }

  void reach(int unit, int64_t depth) {
    if (unit < 0 || unit >= std::ssize(depths_) || depth < 0 || depth >= INT_MAX) {
      is_sound_ = false;
    } else if (int& known = depths_[static_cast<size_t>(unit)]; known < 0) {
      known = static_cast<int>(depth);
      unvisited_.push_back(unit);
    } else {
      is_sound_ = is_sound_ && known == depth;
    }
  }

  void reach_handlers() {
    std::vector<int> numbers{0};
    for (const char byte : bytes_in(code_, "co_exceptiontable")) {
      numbers.back() = (numbers.back() << 6) | (byte & 63);
      if ((byte & 64) == 0) numbers.push_back(0);
    }
    // After its range, an entry has its target, and its depth with a bit for one more value beside the
    // exception.
    for (size_t entry = 0; entry + 4 < numbers.size(); entry += 4)
      reach(numbers[entry + 2], (numbers[entry + 3] >> 1) + (numbers[entry + 3] & 1) + 1);
  }

  [[nodiscard]] int64_t effect_of(int unit, int argument, bool jumps) const {
    const std::string& name = opcode_at(unit).name;
    if (name == "RETURN_GENERATOR") return 1;
    // Python 3.11 counts a call's values as gone before they are.
    if (name == "PRECALL") return 0;
    return name == "CALL" ? -1 - argument : stack_effect_of(byte_at(2 * unit), argument, jumps);
  }

  void visit(int first) {
    int unit = first;
    int argument = byte_at((2 * unit) + 1);
    for (; opcode_at(unit).name == "EXTENDED_ARG" && unit + 1 < std::ssize(depths_); ++unit) {
      instructions_[static_cast<size_t>(unit)].action = Action::harmless;
      argument = (argument << 8) | byte_at((2 * unit) + 3);
    }
    int next = unit + 1;
    while (next < std::ssize(depths_) && opcode_at(next).name == "CACHE") ++next;
    const Opcode& opcode = opcode_at(unit);
    const int depth = depths_[static_cast<size_t>(first)];
    const bool jumps_back = opcode.jumps && opcode.name.find("BACKWARD") != std::string::npos;
    // Python 3.11 tells only of the first prefix.
    Instruction& instruction = instructions_[static_cast<size_t>(python_version() == 11 ? first : unit)];
    instruction = {Action::unknown, jumps_back, depth, variables_of(code_) + depth, argument};
    describe(instruction, opcode);
    if (opcode.jumps && opcode.name != "END_ASYNC_FOR")
      reach(jumps_back ? next - argument : next + argument, depth + effect_of(unit, argument, true));
    if (opcode.falls_through) reach(next, depth + effect_of(unit, argument, false));
  }

  // An instruction that falls through is visited right before the next one.
  void describe(Instruction& instruction, const Opcode& opcode) {
    const int given = instruction.argument;
    if (opcode.row != nullptr) instruction.action = opcode.row->action;
    if (opcode.row != nullptr && opcode.row->argument != keeps_its_argument)
      instruction.argument = opcode.row->argument;
    constexpr int subscript_as_an_operator = 26;
    constexpr int list_to_tuple = 6;
    constexpr int gives_a_truth = 16;
    if (opcode.name == "KW_NAMES") {
      names_ = PyTuple_GetItem(Object(PyObject_GetAttrString(code_, "co_consts")).get(), given);
    } else if (opcode.name == "CALL") {
      instruction.names = std::exchange(names_, nullptr);
    } else if (opcode.name == "CALL_FUNCTION_EX") {
      instruction.argument = python_version() >= 14 ? 1 : given & 1;
    } else if (opcode.name == "FORMAT_VALUE") {
      instruction.argument = (given & 4) != 0 ? 2 : 1;
    } else if (opcode.name == "BINARY_OP" && given == subscript_as_an_operator) {
      instruction.action = Action::subscript;
    } else if (opcode.name == "CALL_INTRINSIC_1" && given == list_to_tuple) {
      instruction.action = Action::harmless;
    } else if (opcode.name == "COMPARE_OP" && python_version() > 11) {
      const bool is_tested = python_version() > 12 && (given & gives_a_truth) != 0;
      instruction.action = is_tested ? Action::reading : Action::comparison;
      instruction.argument = is_tested ? 2 : given >> (python_version() == 12 ? 4 : 5);
    }
  }

  PyObject* code_;
  std::string units_;
  std::vector<Instruction> instructions_;
  std::vector<int> depths_;
  std::vector<int> unvisited_;
  PyObject* names_ = nullptr;
  bool is_sound_ = true;
};

}  // namespace

void describe_python(PyObject* numbers, PyObject* jumps, std::string library,
                     std::vector<std::string> packages) {
  python.library = std::move(library);
  python.packages = std::move(packages);
  PyObject* name = nullptr;
  PyObject* number = nullptr;
  for (Py_ssize_t place = 0; PyDict_Next(numbers, &place, &name, &number) != 0;) {
    const size_t index = PyLong_AsSize_t(number);
    if (index >= python.opcodes.size()) continue;
    Opcode& opcode = python.opcodes[index];
    opcode.name = text_of(name);
    const auto* row = std::ranges::find_if(
        opcode_rows, [&](const OpcodeRow& each) { return has_word(each.names, opcode.name); });
    opcode.row = row != std::end(opcode_rows) ? row : nullptr;
    opcode.jumps = PySequence_Contains(jumps, number) == 1;
    opcode.falls_through =
        !has_word("JUMP_FORWARD JUMP_BACKWARD* RAISE_VARARGS RERAISE RETURN_CONST RETURN_VALUE", opcode.name);
  }
}

const Code& code_of(PyObject* object) {
  const auto [found, is_new] = python.codes.try_emplace(object);
  Code& code = found->second;
  if (!is_new) return code;
  code.object = shared(object);
  code.file = text_in(object, "co_filename");
  code.origin = origin_of(code.file);
  code.only_makes_views =
      code.origin == Origin::numpy && code.file.find("stride_tricks") != std::string::npos;
  code.instructions = Decoder(object).decode();
  if (code.origin == Origin::shunt) std::ranges::fill(code.instructions, Instruction{Action::harmless});
  return code;
}

bool knows_too_many_codes() {
  constexpr size_t most_codes = 4096;
  return python.codes.size() > most_codes;
}

void forget_codes() { std::exchange(python.codes, {}); }

}  // namespace shunt::numpy
