// The catalog's record of the limits on MQTT's sessions.

#include <gtest/gtest.h>

#include "core/machines/catalog/changes.h"

namespace weir::test {
namespace {

class SessionLimits : public testing::Test {
 protected:
  [[nodiscard]] wire::Rules rules() const {
    return known.destinations.at({"default", "$mqtt"}).rules;
  }

  catalog::Catalog known = catalog::found({{NodeId(1), Incarnation(1)}});
};

TEST_F(SessionLimits, TheFirstUpdateClearsTheCapsOfVersion01) {
  ASSERT_TRUE(change(known, wire::OpenSessionStore{"default", 500'000, 4ULL << 30U, 1U << 20U}));
  const Duration day = std::chrono::hours(24);
  ASSERT_TRUE(change(known, wire::UpdateSessionStore{"default", std::nullopt, day}));
  EXPECT_EQ(rules(), (wire::Rules{.revision = 1, .retention = day}));
}

TEST_F(SessionLimits, ALimitThatEqualsTheOldCapTakesEffect) {
  ASSERT_TRUE(change(known, wire::OpenSessionStore{"default", 500'000, 0, 1U << 20U}));
  ASSERT_TRUE(change(known, wire::UpdateSessionStore{"default", 500'000, std::nullopt}));
  EXPECT_EQ(rules(), (wire::Rules{.revision = 1, .max_messages = 500'000}));
}

TEST_F(SessionLimits, ARefusedUpdateMakesNoStore) {
  const std::string before = encode_string(known);
  EXPECT_FALSE(change(known, wire::UpdateSessionStore{"default", 5, std::chrono::seconds(-1)}));
  EXPECT_EQ(encode_string(known), before);
}

}  // namespace
}  // namespace weir::test
