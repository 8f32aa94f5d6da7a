// Files that NumPy itself writes and reads are tried in test_npy.py.
#include <fstream>
#include <sstream>

#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

std::string file_with(const std::string& contents) {
  std::string path = scratch_folder() + "/x.npy";
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

std::string npy_with(const std::string& header, const std::string& data = "") {
  return file_with("\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data);
}

std::string header_for(const std::string& descr, const std::string& shape) {
  return "{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + ", }\n";
}

TEST(Load, MapsOnlyWhatNeedsNoConverting) {
  EXPECT_ERROR(load_mapped(npy_with(header_for("'>i4'", "(1,)"), "\0\0\0\1"s)),
               "has to be converted. Use load");
  EXPECT_ERROR(load_mapped(npy_with(header_for("'<i4'", "(2,)"), "\0\0\0\1"s)),
               "takes 8 bytes, but 4 follow");
  EXPECT_EQ(load_mapped(npy_with(header_for("'<f8'", "(0, 3)"))).shape(), Shape(0, 3));
}

TEST(Load, WidensNarrowIntegersUnlessAskedToKeepThem) {
  const std::string file = npy_with(header_for("'|u1'", "(2,)"), "\1\xFF"s);
  EXPECT_THAT(load(file).to_vector<int>(), ElementsAre(1, 255));
  EXPECT_THAT(load_as_stored(file).to_vector<uint8_t>(), ElementsAre(1, 255));
  EXPECT_THAT(load_mapped(file).to_vector<uint8_t>(), ElementsAre(1, 255));
}

TEST(Load, TakesHeadersAsOtherWritersSpellThem) {
  const Array x = load(npy_with(R"({"shape":(2L,),"fortran_order":True,"descr":">i2"})", "\1\0\xFF\xFE"s));
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(256, -2));
  EXPECT_THAT(astype(load(npy_with(header_for("'|b1'", "(2,)"), "\0\7"s)), int32).to_vector<int>(),
              ElementsAre(0, 1));
}

TEST(Load, NamesWhatIsWrongWithAFile) {
  EXPECT_ERROR(load("/no/such.npy"), "load: cannot read \"/no/such.npy\": No such file");
  EXPECT_ERROR(load(scratch_folder()), "Is a directory");
  EXPECT_ERROR(load("/dev/zero"), "not a regular file");
  EXPECT_ERROR(load(file_with("")), "it is not a .npy file");
  EXPECT_ERROR(load(file_with("PK\3\4 and so on")), "it is a .npz archive");
  EXPECT_ERROR(load(file_with("\x93NUMPY\4\0"s)), "format version 4");
  EXPECT_ERROR(load(file_with("\x93NUMPY\2\0\xFF\xFF\xFF\xFF"s)), "its header claims 4294967295 bytes");
  EXPECT_ERROR(load(npy_with(header_for("'<c32'", "()"))), "its type is '<c32'");
  EXPECT_ERROR(load(npy_with(header_for("''", "()"))), "its type is ''");
  EXPECT_ERROR(load(npy_with(header_for("[('a', '<f8')]", "()"))), "records with named fields");
  EXPECT_ERROR(load(npy_with("{'descr': '<f8', 'shape': ()}")), "its header has no 'fortran_order'");
  EXPECT_ERROR(load(npy_with(header_for("'<u8'", "()"), std::string(8, '\xFF'))),
               "18446744073709551615, which does not fit in int64");
}

TEST(Load, RefusesAShapeThatTheDataDoesNotHave) {
  const auto load_as = [](const char* shape) {
    return load(npy_with(header_for("'<f8'", shape), std::string(16, '\0')));
  };
  EXPECT_ERROR(load_as("(3,)"), "the shape (3,) of '<f8' takes 24 bytes, but 16 follow the header");
  EXPECT_ERROR(load_as("(1,)"), "takes 8 bytes, but 16 follow");
  EXPECT_ERROR(load_as("(1000000, 1000000)"), "takes 8000000000000 bytes");
  EXPECT_ERROR(load_as("(4294967296, 4294967296)"), "has too many elements");
  EXPECT_ERROR(load_as("(99999999999999999999,)"), "an extent that fits in 64 bits");
  EXPECT_ERROR(load_as("(-1, -2)"), "has a negative extent");
}

TEST(Load, RefusesAFileThatEndsAnywhereTooSoon) {
  const std::string path = scratch_folder() + "/x.npy";
  save(path, asarray({1, 2, 3}));
  for (uintmax_t bytes = std::filesystem::file_size(path); bytes-- > 0;) {
    std::filesystem::resize_file(path, bytes);
    EXPECT_THROW(load(path), Error) << bytes;
  }
}

TEST(Printing, ComputesOnlyTheCornersOfAHugeArray) {
  std::ostringstream text;
  text << (arange(1LL << 50) * 2)[Slice{1}];
  EXPECT_EQ(text.str(),
            "[               2                4                6 ... 2251799813685242\n"
            " 2251799813685244 2251799813685246]");
}

}  // namespace
}  // namespace shunt::test
