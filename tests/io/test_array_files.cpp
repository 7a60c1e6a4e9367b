#include <csignal>

#include <sys/resource.h>
#include <sys/stat.h>

#include "op_table/table.hpp"
#include "support/files.hpp"
#include "support/named_arrays.hpp"

using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

const fs::path peers = "fixtures/arrays";

/// As in make_array_files.py, in the type that it is read as.
NDArray valuesFor(const std::string& code) {
  const std::map<std::string, DataType> types = {
      {"b1", DataType::Bool},      {"i1", DataType::Int8},       {"u1", DataType::UInt8},
      {"i2", DataType::Int32},     {"u2", DataType::Int32},      {"i4", DataType::Int32},
      {"u4", DataType::Int64},     {"i8", DataType::Int64},      {"u8", DataType::Int64},
      {"f2", DataType::Float32},   {"f4", DataType::Float32},    {"f8", DataType::Float64},
      {"c8", DataType::Complex64}, {"c16", DataType::Complex128}};
  std::vector<std::complex<double>> values;
  for (int i = 0; i < 24; ++i) {
    const double quarters = (i - 5) / 4.0;
    values.push_back(code[0] == 'c'   ? std::complex(quarters, 2 * quarters)
                     : code[0] == 'f' ? quarters
                     : code[0] == 'i' ? i - 5
                                      : i);
  }
  return NDArray::of({2, 3, 4}, values).castTo(types.at(code));
}

Report refusesContent(const std::string& content, const std::string& cause) {
  return refuses([&] { loadArrays(Folder().write("file", content)); }, cause);
}

std::string npy(const std::string& dict, const std::string& bytes = "") {
  return "\x93NUMPY\1\0"s + static_cast<char>(dict.size()) + '\0' + dict + bytes;
}

/// To the process, this looks like a disk with so much room.
class SmallDisk {
 public:
  explicit SmallDisk(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  SmallDisk(const SmallDisk&) = delete;
  SmallDisk& operator=(const SmallDisk&) = delete;
  ~SmallDisk() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

}  // namespace

TEST_CASE("NumPy's files load in every type, byte order and layout") {
  const Arrays every = loadArrays(peers / "every_type.npz");
  CHECK(every.size() == 14 * 4);
  for (const auto& [name, array] : every) {
    CAPTURE(name);
    CHECK(equal(array, valuesFor(name.substr(0, name.find(' ')))));
  }
  CHECK(equal(loadArrays(peers / "counting.npy"), {{"counting", valuesFor("f4")}}));
  CHECK(equal(loadArray(peers / "version3.npy"), valuesFor("f4")));
  CHECK(equal(loadArray(peers / "streamed.npz"), valuesFor("f4")));
  CHECK(equal(loadArrays(peers / "plain.npz", {.names = {"größe", "empty"}}),
              {{"größe", NDArray::scalar(1.5F)}, {"empty", NDArray::zeros({0, 3}, DataType::Float64)}}));
  const std::string fromPython2 = npy(R"({"shape": (2L,), "descr": "|b1", "fortran_order": False})", "\0\7"s);
  CHECK(equal(loadArray(Folder().write("old", fromPython2)), NDArray::of<bool>({2}, {false, true})));
}

TEST_CASE("Python's safetensors load in every type") {
  Arrays every = loadArrays(peers / "every_type.safetensors");
  CHECK(every.size() == 15);
  CHECK(equal(every.extract("bf16").mapped(), valuesFor("f4")));
  CHECK(equal(every.extract("edges").mapped(),
              doubles({0x1p-24, 65504, -infinity, notANumber}).castTo(DataType::Float32)));
  for (const auto& [name, array] : every) {
    CAPTURE(name);
    CHECK(equal(array, valuesFor(name)));
  }
}

TEST_CASE("a .npy file is written as NumPy writes it") {
  const Folder folder;
  saveArray(valuesFor("f4"), folder / "a.npy");
  CHECK(contentOf(folder / "a.npy") == contentOf(peers / "counting.npy"));
}

TEST_CASE("arrays of every type, shape and name come back as they were saved") {
  const auto [name, compress] =
      GENERATE(std::pair("a.npz", false), std::pair("a.NPZ", true), std::pair("a.safetensors", false));
  const Folder folder;
  Arrays arrays;
  saveArrays(arrays, folder / name, {compress});
  CHECK(loadArrays(folder / name).empty());
  for (const DataType type : anyType) {
    if (type == DataType::Complex128 && name == "a.safetensors"s) continue;
    for (const Shape& shape : {Shape{}, Shape{0, 2}, Shape{3}, Shape{2, 1, 500}})
      arrays["a/\"é\" " + std::to_string(arrays.size()) + ".npy"] = NDArray::normal(shape, 9, 0).castTo(type);
  }
  saveArrays(arrays, folder / name, {compress});
  CHECK(equal(loadArrays(folder / name), arrays));
  CHECK(folder.fileCount() == 1);
}

TEST_CASE("an array file that is cut anywhere is refused") {
  const Folder folder;
  for (const char* name : {"a.npy", "a.npz", "a.safetensors"}) {
    saveArray(doubles({1, 2, 3}), folder / name);
    const std::string whole = contentOf(folder / name);
    for (std::size_t length = 1; length < whole.size(); ++length) {
      CAPTURE(name, length);
      CHECK(refusesContent(whole.substr(0, length), "cut short"));
    }
  }
}

TEST_CASE("no changed byte of a .npz file changes its arrays unnoticed") {
  const Folder folder;
  const Arrays arrays = {{"a", NDArray::range(0, 50)}};
  saveArrays(arrays, folder / "a.npz", {.compress = GENERATE(false, true)});
  const std::string whole = contentOf(folder / "a.npz");
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] ^= 0x10;
    Arrays read;
    const std::string error = errorOf([&] { read = loadArrays(folder.write("damaged", damaged)); });
    CAPTURE(at);
    CHECK((!error.empty() || equal(read, arrays)));
  }
}

TEST_CASE("a lying or foreign NumPy file is refused with the cause") {
  const auto header = [](const std::string& descr, const std::string& shape) {
    return "{'descr': '" + descr + "', 'fortran_order': False, 'shape': (" + shape + ")}";
  };
  CHECK(refusesContent(npy(header("<f8", "99999999, 99999999")), "promises shape [99999999, 99999999]"));
  CHECK(refusesContent(npy(header("<f8", "9999999999, 9999999999")), "elements"));
  CHECK(refusesContent(npy(header("<f8", "-1,")), "a size is negative"));
  CHECK(refusesContent(npy(header("<f8", "1.5,")), R"(no readable "shape")"));
  CHECK(refusesContent(npy(header("|u1", "1,"), "ab"), "too long"));
  CHECK(refusesContent(npy(header("|O", "1,")), "pickled Python objects"));
  CHECK(refusesContent(npy(header("<u8", ""), std::string(8, '\xFF')),
                       "18446744073709551615, which no Int64 holds"));
  CHECK(refusesContent("\x93NUMPY\2\0\xFF\xFF\xFF\xFF"s, "the limit is 10000"));
  CHECK(refusesContent("", "it is empty"));
  CHECK(refusesContent("<html>not found</html>", "not a .npy, .npz or .safetensors file"));
  CHECK(refusesContent("version https://git-lfs.github.com/spec/v1", "Git LFS pointer"));
  CHECK(refuses([] { loadArrays(peers / "records.npy"); }, "structured array"));
  CHECK(refuses([] { loadArrays(peers / "plain.npz"); },
                R"(plain.npz": array "names": its type is "<U3", for text)"));
  CHECK(refuses([] { loadArrays(peers / "plain.npz", {{"x"}}); },
                R"(no array "x", but only "empty", "größe", "names")"));
  CHECK(refuses([] { loadArray(peers / "every_type.npz"); }, "holds 56 arrays"));
  CHECK(refuses([] { loadArrays(peers / "counting.npy", {.maxBytes = 95}); }, "more than maxBytes"));

  const Folder folder;
  saveArray(NDArray::zeros({1000}), folder / "a.npz", {.compress = true});
  std::string bomb = contentOf(folder / "a.npz");
  bomb[bomb.find("PK\1\2") + 27] = 0x7F;  // the top byte of its size, in the list
  bomb[25] = 0x7F;                        // and before its data
  CHECK(refusesContent(bomb, "cannot hold"));
  mkfifo((folder / "pipe").c_str(), 0600);
  CHECK(refuses([&] { loadArrays(folder / "pipe"); }, "not a regular file"));
}

TEST_CASE("a lying safetensors file is refused with the cause") {
  const auto entry = [](const std::string& name, const std::string& type, const std::string& shape,
                        const std::string& offsets) {
    return '"' + name + R"(":{"dtype":")" + type + R"(","shape":[)" + shape + R"(],"data_offsets":[)" +
           offsets + "]}";
  };
  const auto refused = [](const std::string& entries, const std::string& cause) {
    return refusesContent(safetensors('{' + entries + '}', "1234"), cause);
  };
  CHECK(refused(entry("a", "F32", "99999999,99999999", "0,4"), "bytes, not 4"));
  CHECK(refused(entry("a", "F32", "1000000000000", "0,4000000000000"), "cut short"));
  CHECK(refused(entry("a", "U8", "2", "0,2"), "too long"));
  CHECK(refused(entry("a", "U8", "4", "0,4") + ',' + entry("b", "U8", "2", "2,4"), "overlap"));
  CHECK(refused(entry("a", "U8", "2", "2,4"), "leave a gap"));
  CHECK(refused(entry("a", "U8", "4", "4,0"), "no range"));
  CHECK(refused(entry("a", "U8", "4.5", "0,4"), "4.5 stands for a whole number"));
  CHECK(refused(entry("a", "F8_E4M3", "4", "0,4"), R"(array "a": its type is "F8_E4M3")"));
  CHECK(refused(R"("a":{})", "its header is damaged: key 'data_offsets' not found"));
  CHECK(refused(R"("a":)" + std::string(100000, '['), "nested more than 8 deep"));
  CHECK(refusesContent("\0\0\0\0\1\0\0\0{}"s, "the limit is 100000000"));
}

TEST_CASE("what a format cannot hold is refused, and no file is left") {
  const Folder folder;
  const NDArray one = NDArray::scalar(1);
  CHECK(refuses([&] { saveArray(one, folder / "a.bin"); }, "must end in .npy, .npz or .safetensors"));
  CHECK(refuses([&] { saveArrays({{"a", one}, {"b", one}}, folder / "a.npy"); }, "holds one array, not 2"));
  CHECK(
      refuses([&] { saveArray(one.castTo(DataType::Complex128), folder / "a.safetensors"); }, ".npz has it"));
  CHECK(refuses([&] { saveArrays({{"__metadata__", one}}, folder / "a.safetensors"); }, "keeps the name"));
  CHECK(refuses([&] { saveArrays({{"\xFF", one}}, folder / "a.safetensors"); }, "must be UTF-8"));
  CHECK(refuses([&] { saveArrays({{"\xFF", one}}, folder / "a.npz"); }, "cannot be written"));
  CHECK(refuses([&] { saveArray(one, folder / "no/a.npy"); }, "No such file or directory"));
  CHECK(folder.fileCount() == 0);
}

TEST_CASE("a full disk leaves the earlier file whole, and nothing beside it") {
  const Folder folder;
  const std::string name = GENERATE("a.npy", "a.npz", "a.safetensors", "model");
  const auto write = [&](const NDArray& array) {
    SameDiff sd;
    sd.var("w", array);
    name == "model" ? save(sd, folder / name) : saveArray(array, folder / name);
  };
  write(NDArray::scalar(1));
  const std::string earlier = contentOf(folder / name);
  const std::string error = errorOf([&] {
    const SmallDisk disk(10000);
    write(NDArray::zeros({10000}));
  });
  CHECK(error.find("it cannot be written") != std::string::npos);
  CHECK(contentOf(folder / name) == earlier);
  CHECK(folder.fileCount() == 1);
}

TEST_CASE("every float16 is read as the number that it stands for") {
  std::string content;
  std::vector<double> expected;
  for (int bits = 0; bits < 1 << 16; ++bits) {
    content += {static_cast<char>(bits % 256), static_cast<char>(bits / 256)};
    const int exponent = bits / 1024 % 32;
    const int fraction = bits % 1024;
    const double finite =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    const double size = exponent < 31 ? finite : fraction == 0 ? infinity : notANumber;
    expected.push_back(bits < 1 << 15 ? size : -size);
  }
  const std::string header = R"({"a":{"dtype":"F16","shape":[65536],"data_offsets":[0,131072]}})";
  CHECK(equal(loadArray(Folder().write("a", safetensors(header, content))).castTo(DataType::Float64),
              doubles({1 << 16}, expected)));
}
