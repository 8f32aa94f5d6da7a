#pragma once

#include <elf.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shunt::cli {

/// The symbols of a program or a library. A file that is missing, damaged or not 64-bit ELF has none.
class ElfFile {
 public:
  /// The full table can be large, and a stripped file has only the dynamic one.
  enum class Symbols : uint8_t { dynamic, all };
  ElfFile(const std::string& path, Symbols wanted);

  /// What the symbols call the code at this place in the file.
  [[nodiscard]] uint64_t address_at(uint64_t offset) const;
  /// Empty if no function with a symbol covers it. It is mangled.
  [[nodiscard]] std::string_view function_at(uint64_t address) const;
  /// Nothing unless this file defines it.
  [[nodiscard]] std::optional<uint64_t> address_of(std::string_view name) const;
  /// Whether it defines or needs a symbol that begins so.
  [[nodiscard]] bool mentions(std::string_view prefix) const;

 private:
  [[nodiscard]] std::string_view name_of(const Elf64_Sym& symbol) const;

  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Sym> symbols_;
  std::vector<Elf64_Sym> functions_;  ///< by address
  std::vector<char> names_;
};

}  // namespace shunt::cli
