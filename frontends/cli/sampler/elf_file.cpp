#include "frontends/cli/sampler/elf_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <iterator>

#include "runtime/os/descriptor.hpp"

namespace shunt::cli {
namespace {

/// Empty unless the file has them all. It is not mapped, since a program may cut it short meanwhile.
template <class Entry>
std::vector<Entry> entries_at(const Descriptor& file, uint64_t offset, uint64_t count) {
  constexpr uint64_t most_bytes = uint64_t{512} << 20;
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      count > std::min(most_bytes, static_cast<uint64_t>(status.st_size)) / sizeof(Entry))
    return {};
  std::vector<Entry> entries(count);
  const size_t bytes = count * sizeof(Entry);
  if (pread(file.get(), entries.data(), bytes, static_cast<off_t>(offset)) != static_cast<ssize_t>(bytes))
    return {};
  return entries;
}

}  // namespace

ElfFile::ElfFile(const std::string& path, Symbols wanted) {
  const Descriptor file(path.starts_with('/') ? open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1);
  const auto headers = entries_at<Elf64_Ehdr>(file, 0, 1);
  if (headers.empty() || std::memcmp(headers[0].e_ident, ELFMAG, SELFMAG) != 0 ||
      headers[0].e_ident[EI_CLASS] != ELFCLASS64)
    return;
  segments_ = entries_at<Elf64_Phdr>(file, headers[0].e_phoff, headers[0].e_phnum);
  const auto sections = entries_at<Elf64_Shdr>(file, headers[0].e_shoff, headers[0].e_shnum);
  const auto section = [&](Elf64_Word type) {
    return std::ranges::find(sections, type, &Elf64_Shdr::sh_type);
  };
  auto table = wanted == Symbols::all ? section(SHT_SYMTAB) : sections.end();
  if (table == sections.end()) table = section(SHT_DYNSYM);
  if (table == sections.end() || table->sh_link >= sections.size()) return;
  symbols_ = entries_at<Elf64_Sym>(file, table->sh_offset, table->sh_size / sizeof(Elf64_Sym));
  names_ = entries_at<char>(file, sections[table->sh_link].sh_offset, sections[table->sh_link].sh_size);
  names_.push_back('\0');
  std::ranges::copy_if(symbols_, std::back_inserter(functions_), [](const Elf64_Sym& symbol) {
    return ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF && symbol.st_size > 0;
  });
  std::ranges::sort(functions_, {}, &Elf64_Sym::st_value);
}

// A mapping begins at a page's start, and so perhaps before its segment.
uint64_t ElfFile::address_at(uint64_t offset) const {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
        offset < segment.p_offset + segment.p_filesz)
      return offset - segment.p_offset + segment.p_vaddr;
  }
  return 0;
}

std::string_view ElfFile::function_at(uint64_t address) const {
  const auto next = std::ranges::upper_bound(functions_, address, {}, &Elf64_Sym::st_value);
  if (next == functions_.begin()) return "";
  const Elf64_Sym& function = *std::prev(next);
  return address - function.st_value < function.st_size ? name_of(function) : "";
}

std::optional<uint64_t> ElfFile::address_of(std::string_view name) const {
  for (const Elf64_Sym& symbol : symbols_) {
    if (symbol.st_shndx != SHN_UNDEF && name_of(symbol) == name) return symbol.st_value;
  }
  return std::nullopt;
}

bool ElfFile::mentions(std::string_view prefix) const {
  return std::ranges::any_of(symbols_,
                             [&](const Elf64_Sym& each) { return name_of(each).starts_with(prefix); });
}

std::string_view ElfFile::name_of(const Elf64_Sym& symbol) const {
  return symbol.st_name < names_.size() ? &names_[symbol.st_name] : "";
}

}  // namespace shunt::cli
