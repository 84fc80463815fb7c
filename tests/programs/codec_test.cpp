#include <cmath>

#include "tests/programs/partition.h"

namespace weir::test {
namespace {

enum class Direction { down = -1, up = 1 };

struct Everything {
  double real = 0;
  float small = 0;
  char letter = 0;
  Direction direction = Direction::up;
  std::array<std::int16_t, 2> corner{};
  std::set<std::string> tags;
  std::vector<bool> flags;
  std::vector<std::pair<int, std::string>> pairs;
  std::tuple<int, std::optional<double>> parts;
  std::variant<std::monostate, int> choice;

  bool operator==(const Everything&) const = default;
  void serialize(auto& archive) {
    archive(real, small, letter, direction, corner, tags, flags, pairs, parts, choice);
  }
};

struct Tree {
  std::vector<Tree> children;
  void serialize(auto& archive) { archive(children); }
};

/// Its result is not its state, and its bytes are plain text.
struct Register {
  struct Codec {
    static std::string encode(const std::string& text) { return text; }
    template <class T>
    static Result<T> decode(std::string_view text) {
      return T(text);
    }
  };
  static constexpr auto name = "register";
  static constexpr int version = 1;
  static std::string key(const std::string& text) { return {text.at(0)}; }

  static std::string initial() { return "empty"; }
  static Result<Applied<std::string, std::string>> apply(std::string old, const std::string& text) {
    if (text == "clear") return {{std::nullopt, std::move(old)}};
    return {{text, std::move(old)}};
  }
  static Result<std::string> query(const std::string& held, const std::string& verb) {
    if (verb != "get") return reject("only get");
    return held;
  }
};

TEST(Codec, ApplicationTypesComeBackAndTruncationsFail) {
  const Everything sent{-0.1,       2.5F,          '\xe9',     Direction::down, {-3, 4},
                        {"a", "b"}, {true, false}, {{1, "x"}}, {7, 1e300},      {}};
  const std::string bytes = encode_value(sent);
  EXPECT_TRUE(decode_value<Everything>(bytes).value() == sent);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(decode_value<Everything>(bytes.substr(0, size)));
  }
  EXPECT_FALSE(decode_value<Everything>(bytes + "x"));
}

TEST(Codec, EveryNanHasTheSameBytes) {
  EXPECT_EQ(encode_value(-std::nan("1")), encode_value(std::nan("2")));
}

TEST(Codec, NestingIsBoundedBothWays) {
  Tree tree;
  for (int depth = 1; depth < 64; ++depth) tree = Tree{{tree}};
  const std::string deepest = encode_value(tree);
  EXPECT_TRUE(decode_value<Tree>(deepest));
  tree = Tree{{tree}};
  EXPECT_THROW(encode_value(tree), std::length_error);
  EXPECT_FALSE(decode_value<Tree>(encode_string(tree)));
}

TEST(Codec, ViewIntoFreedInputIsRefused) {
  EXPECT_FALSE(decode_value<std::string_view>(encode_value(std::string("text"))));
}

TEST(Codec, ReducerMayHaveItsOwnCodecAndResult) {
  Partition partition({program<Register>()});
  EXPECT_EQ(partition.apply("one"), "empty");
  EXPECT_EQ(partition.query("get"), "one");
  EXPECT_EQ(reason(partition.query("put")), "only get");
  EXPECT_EQ(partition.apply("clear"), "one");
  EXPECT_EQ(partition.query("get"), "empty");
  EXPECT_THAT(reason(partition.programs[0]->command_key("")), HasSubstr("threw"));
}

}  // namespace
}  // namespace weir::test
