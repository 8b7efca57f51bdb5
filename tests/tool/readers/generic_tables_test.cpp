#include <gmock/gmock.h>

#include "support/pasted.h"

namespace carpool::testing {

using namespace tool;

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(GenericTables, ReadTheSameHoweverTheyWereSaved) {
  for (const char* text : {
           "size,time (us)\n8,1.5\n4096,1250.75\n",
           "\ufeffSIZE ,TIME_US\r\n8.0,1.5e0\r\n\r\n4096.0,1.25075E+03\r\n,\r\n",
           "sep=;\nResults\n\nsize;latency [\u00b5s];\n8;1,5;\n4.096;1.250,75;\n",
           "\"bytes\",\"latency\"\r\"8\",\"1.5\"\r\"4,096\",\"1,250.75\"",
           "\tsize\ttime\n0\t8\t1,5\n1\t4\u00a0096\t1\u00a0250,75\n",
           "```\n| **Block** | Time |\n|:--|--:|\n| 8 B | 1.5 us |\n| 4K | 1.25075 ms |\n```\n",
           "size,time\nbytes,ms\n8,0.0015\n4096,1.25075\n",
           "time (us),note,Size (KiB)\n1.5,first,0.0078125\n1250.75,second,4\n",
           "Message size   Avg time (us)   Min time (us)\n8   1.5   1.0\n4096   1250.75   2.0\n",
           "> size time(us)\n> 8 1.5\n> a warning\n> 4096 1250.75\n",
       }) {
    EXPECT_THAT(digest_of(read_pasted(text)), ElementsAre(" 0/0 8:1.5e-06 4096:0.00125075")) << text;
  }
}

TEST(GenericTables, KnowUnitsOfBandwidth) {
  for (const auto& [unit, value] : std::vector<std::pair<std::string, double>>{{"(MB/s)", 8e6},
                                                                               {"MiB/s", 8 << 20},
                                                                               {"_gb_s", 8e9},
                                                                               {"Gb/s", 1e9},
                                                                               {"_gbps", 1e9},
                                                                               {"Mbs", 8e6},
                                                                               {"Mbytes/sec", 8e6},
                                                                               {"bytes per second", 8}}) {
    const ResultTable table = read_pasted("size,bandwidth " + unit + "\n1,8\n").tables.at(0);
    EXPECT_EQ(std::pair(table.is_bandwidth, table.rows.at(0).value), std::pair(true, value)) << unit;
  }
}

TEST(GenericTables, GiveATableForEachColumnGroupAndRepeat) {
  const ParseResult columns = read_pasted("Alltoall in ms\n\nsize,one,other\n1,2,3\n");
  EXPECT_THAT(digest_of(columns), ElementsAre("alltoall 0/0 1:0.002", "alltoall 0/0 1:0.003"));
  EXPECT_EQ(columns.tables[1].label, "other");
  EXPECT_THAT(
      digest_of(read_pasted(
          "operation,nodes,ppn,size,seconds\nbcast,2,4,1,5\nbcast,2,4,2,6\nbcast,4,4,1,7\nreduce,2,4,1,8\n")),
      ElementsAre("bcast 2/8 1:5 2:6", "bcast 4/16 1:7", "reduce 2/8 1:8"));
  for (const char* rows : {"1,5\n2,6\n1,7\n2,8\n", "1,5\n1,7\n2,6\n2,8\n"})
    EXPECT_THAT(digest_of(read_pasted(std::string("size,seconds\n") + rows)),
                ElementsAre(" 0/0 1:5 2:6", " 0/0 1:7 2:8"));
  EXPECT_THAT(digest_of(read_pasted({"size,2 nodes,4 nodes\n1,2,3\n"}, {.ppn = 4})),
              ElementsAre(" 2/8 1:2e-06", " 4/16 1:3e-06"));
  EXPECT_THAT(digest_of(read_pasted("ranks,time (min)\n3,2\n")), ElementsAre(" 0/0 3:120"));
  EXPECT_THAT(digest_of(read_pasted("ranks,seconds\n3,4\n6,21\n")), ElementsAre(" 0/0 3:4 6:21"));
  EXPECT_THAT(digest_of(read_pasted("| Nodes x ranks a node | Block | Time |\n| 128 x 96 | 8 B | 2.5 s |\n| "
                                    "32 x 12 | 4 KiB | 2,425 us |\n")),
              ElementsAre(" 128/12288 8:2.5", " 32/384 4096:0.002425"));
}

TEST(GenericTables, SayWhatTheyAssumeAndLeaveOut) {
  EXPECT_THAT(read_pasted("size,mine\n1,2\n").assumptions,
              ElementsAre(HasSubstr("microseconds are assumed")));
  for (const char* row : {"2,n/a", "2,", "2,NaN", "2,about 3", "two,3", "2,3,4", "2,-3"}) {
    const ParseResult parsed = read_pasted(std::string("size,seconds\n1,2\n") + row + "\n4,5\n");
    EXPECT_THAT(digest_of(parsed), ElementsAre(" 0/0 1:2 4:5")) << row;
    EXPECT_THAT(parsed.assumptions, ElementsAre(HasSubstr("line 3 is left out"))) << row;
  }
}

TEST(GenericTables, AreRefusedWithTheCauseIfAmbiguous) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "it is empty"},
           {"1,2\n3,4\n", "no header"},
           {"size,time\n", "no header"},
           {"size;time\n1;1.234\n", "'1.234' in line 2 may have a decimal mark or a thousands separator"},
           {"size\ttime\n1\t1,5\n2\t2.5\n", "'1,5' in line 2 has a decimal comma, but '2.5' in line 3"},
           {"size,time\n1,1,5\n", "has 3 cells, and that header 2"},
           {"size,colour\n1,red\n", "no column of times"}}) {
    EXPECT_THAT([&text = text] { read_pasted(text); }, ThrowsMessage<AmbiguousText>(HasSubstr(cause)))
        << text;
  }
}

TEST(GenericTables, AreRefusedPastTheLimit) {
  std::string text = "size,seconds\n";
  for (std::size_t row = 0; row <= kMostRows; ++row) text += "1,2\n";
  EXPECT_THAT([&] { read_pasted(text); }, ThrowsMessage<Error>(HasSubstr("over 200000 rows")));
}

}  // namespace carpool::testing
