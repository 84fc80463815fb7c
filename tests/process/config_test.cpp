#include <gmock/gmock.h>

#include "tests/process/cluster.h"

namespace weir::test {
namespace {

using ::testing::HasSubstr;

constexpr std::string_view kCleanFile =
    "# Nœud deux\n"
    "node = 2\n"
    "data = \"données\"\n"
    "zone = \"Zürich\"\n"
    "peers = [\"1=127.0.0.1:7421\", \"2=127.0.0.1:7422\"]\n"
    "reserve = \"1GiB\"\n"
    "max-connections = 500\n"
    "max-subscription-bytes = \"2MiB\"\n";

std::string edited(std::string_view from, std::string_view to) {
  std::string text(kCleanFile);
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

class ConfigFile : public ::testing::Test {
 protected:
  Finished check(std::string_view contents, const Words& flags = {}) const {
    write_file(path, contents);
    Child child(weir_command(Words{"serve", "--check", "--config", path} + flags));
    return finish(child);
  }

  Scratch folder;
  std::string path = folder / "weir.toml";
};

TEST_F(ConfigFile, GivesWhatTheFlagsGive) {
  const Finished file = check(kCleanFile);
  ASSERT_EQ(file.status, 0) << file;
  EXPECT_THAT(file.out, HasSubstr("listen = \"127.0.0.1:7422\""));
  EXPECT_THAT(file.out, HasSubstr("zone = \"Zürich\""));
  EXPECT_THAT(file.out, HasSubstr("max-subscription-bytes = \"2MiB\""));
  EXPECT_EQ(file.out,
            check("", {"--node", "2", "--data", folder / "données", "--zone", "Zürich", "--peers",
                       "1=127.0.0.1:7421,2=127.0.0.1:7422", "--reserve", "1GiB",
                       "--max-connections", "500", "--max-subscription-bytes", "2MiB"})
                .out);
  EXPECT_EQ(check(file.out).out, file.out);
}

TEST_F(ConfigFile, FlagsOverrideIt) {
  const Finished both =
      check(std::string(kCleanFile) + "insecure = true", {"--zone", "Oslo", "--insecure=false"});
  EXPECT_THAT(both.out, HasSubstr("zone = \"Oslo\"")) << both;
  EXPECT_THAT(both.out, HasSubstr("insecure = false"));
  EXPECT_THAT(both.out, HasSubstr("reserve = \"1GiB\""));
}

TEST_F(ConfigFile, AsPeopleSaveItGivesTheSameAsAClean) {
  const std::string clean(kCleanFile);
  const std::string peers = R"(["1=127.0.0.1:7421", "2=127.0.0.1:7422"])";
  const Finished expected = check(clean);
  ASSERT_EQ(expected.status, 0) << expected;
  for (const std::string& variant :
       {"\xef\xbb\xbf" + clean, "\xef\xbb\xbf" + edited("\n", "\r\n"), edited("\n", "\r"),
        edited("\n", " \t\n\n  "), edited("\n", "\u00a0\n"), edited(" = ", "\t=   "),
        edited("\"Zürich\"", "' Zürich\u00a0'"), clean.substr(0, clean.size() - 1), clean + "\x1a",
        edited(peers, "\"1 = 127.0.0.1:7421, 2=127.0.0.1:7422,\""),
        edited(peers, R"({1 = "127.0.0.1:7421", 2 = "127.0.0.1:7422"})"),
        edited("500", "\"500\"")}) {
    const Finished finished = check(variant);
    EXPECT_EQ(finished.out, expected.out) << ::testing::PrintToString(variant) << finished.err;
  }
}

TEST_F(ConfigFile, AMistakeNamesItsLineAndCause) {
  struct Case {
    std::string contents;
    int line;
    std::string cause;
  };
  for (const Case& mistake :
       std::vector<Case>{{edited("reserve", "resreve"), 6, "nearest known key is 'reserve'"},
                         {edited("max-connections", "MAX_CONNECTIONS"), 7, "'max-connections'"},
                         {edited("ü", "\xfc"), 4, "save the file as UTF-8"},
                         {edited("\"Zürich\"", "\u201cZürich\u201d"), 4, "curly quotes"},
                         {edited("\"1GiB\"", "1GiB"), 6, "needs quotes"},
                         {edited("1GiB", "plenty"), 6, "'plenty' is not a size"},
                         {edited("données", "C:\\weir"), 3, "backslashes"},
                         {edited("# Nœud deux", "```toml"), 1, "Markdown fence"},
                         {edited("node =", "node\u00a0="), 2, "no-break"},
                         {edited("500", "0.5"), 7, "whole number"},
                         {edited("node = 2", "[server]"), 2, "no section [server]"},
                         {edited("zone", "data"), 4, "redefine"}}) {
    const Finished finished = check(mistake.contents);
    EXPECT_EQ(finished.status, 2) << finished;
    EXPECT_THAT(finished.err, HasSubstr(path + ", line " + std::to_string(mistake.line) + ":"));
    EXPECT_THAT(finished.err, HasSubstr(mistake.cause));
  }
}

TEST_F(ConfigFile, OneInUtf16OrUtf32IsRefusedByName) {
  using namespace std::string_view_literals;
  for (const std::string_view wide : {"\xff\xfe#\0\n\0"sv, "\xfe\xff\0#\0\n"sv, "#\0\n\0"sv,
                                      "\xff\xfe\0\0#\0\0\0"sv, "\0\0\xfe\xff\0\0\0#"sv}) {
    const Finished finished = check(wide);
    EXPECT_EQ(finished.status, 2) << finished;
    EXPECT_THAT(finished.err, HasSubstr(path + " holds NUL bytes, as UTF-16 and UTF-32 do"));
  }
}

TEST_F(ConfigFile, AnEmptyOneGetsAWarning) {
  EXPECT_THAT(check("").err, HasSubstr("holds no settings"));
}

TEST_F(ConfigFile, StartsANode) {
  const ReservedPort port;
  write_file(path, "\xef\xbb\xbflisten = '" + port.address() + "' \r\ndata = 'données'\r\n");
  Child node(weir_command({"serve", "--config", path}));
  node.await("is ready on " + port.address());
  EXPECT_TRUE(std::filesystem::exists(folder / "données/identity"));
}

}  // namespace
}  // namespace weir::test
