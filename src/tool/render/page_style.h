#pragma once

#include <string_view>

namespace carpool::tool {

constexpr std::string_view kPageStyle = R"css(
:root { color-scheme: light dark; --ink: #1c2530; --faint: #5b6775; --paper: #fff; --card: #f5f7f9; --line: #d9dfe5;
  --accent: #c8501e; --calm: #4a7fb0; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e9ee; --faint: #9aa7b4; --paper: #14191f; --card: #1d242c; --line: #333d48; --accent: #f08a52; } }
body { margin: 0 auto; max-width: 1000px; padding: 16px 20px 48px; font: 15px/1.45 system-ui, sans-serif;
  color: var(--ink); background: var(--paper); overflow-wrap: anywhere; }
h1 { font-size: 22px; margin: 8px 0 16px; }
h2 { font-size: 18px; margin: 28px 0 10px; padding-bottom: 4px; border-bottom: 1px solid var(--line); }
h3 { font-size: 15px; margin: 20px 0 2px; }
p { margin: 4px 0; }
.hint, .legend, th, dt, summary { color: var(--faint); font-size: 13px; font-weight: normal; }
article { background: var(--card); border-left: 4px solid var(--accent); border-radius: 4px; padding: 10px 14px;
  margin: 10px 0; }
article.clean { border-color: #2e8b57; }
article h3 { margin: 0 0 4px; font-size: 16px; }
.kind { color: var(--accent); font: 600 12px ui-monospace, monospace; margin-right: 8px; }
article ol { margin: 4px 0; font: 13px ui-monospace, monospace; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 2px 16px; margin: 8px 0; align-items: baseline; }
dd { margin: 0; }
table { border-collapse: collapse; width: 100%; margin: 12px 0; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 8px; text-align: right; white-space: nowrap; vertical-align: top;
  border-bottom: 1px solid var(--line); }
th:last-child, td:last-child { text-align: left; white-space: normal; width: 100%; min-width: 12em; }
.wide { overflow-x: auto; }
svg { display: block; width: 100%; min-width: 640px; font-size: 12px; fill: var(--faint); }
rect { shape-rendering: crispEdges; }
.grid { stroke: var(--line); }
.normal { fill: var(--calm); }
.slow { fill: var(--accent); }
.legend span { margin-right: 14px; }
.legend i { display: inline-block; width: 14px; height: 11px; margin-right: 4px; background: var(--shade); }
.legend i + i { margin-left: -4px; }
g path, circle { fill: var(--shade); }
polyline { fill: none; stroke: var(--shade); stroke-width: 2; }
.h0 { --shade: #2f5f8f; } .h1 { --shade: #6f9cc4; } .h2 { --shade: #bfd5e6; }
.h3 { --shade: #f6dcb8; } .h4 { --shade: #eeab69; } .h5 { --shade: #d4692a; } .h6 { --shade: #8884; }
.c0 { --shade: #d4692a; } .c1 { --shade: #3b78b3; } .c2 { --shade: #2e8b57; } .c3 { --shade: #9a62b3; }
.c4 { --shade: #8a8f96; }
.c5 { --shade: #c2a000; } .c6 { --shade: #1aa3a3; } .c7 { --shade: #c2457a; }
polyline.floor { stroke-dasharray: 7 4; stroke-width: 1.5; } polyline.good { stroke-dasharray: 2 4; stroke-width: 1.5; }
.floor { --shade: var(--ink); } .good { --shade: var(--faint); }
circle.mark { fill: none; stroke: var(--accent); stroke-width: 2; }
text.mark { fill: var(--accent); font-weight: 600; }
.calls { display: flex; }
.flames { margin: 6px 0; }
.flames div { min-width: 0; }
.flames b { display: block; margin: 0 1px 1px 0; text-indent: 4px; border-radius: 2px; color: #1c2530;
  font: 12px/20px ui-monospace, monospace; white-space: nowrap; overflow: hidden; text-overflow: ellipsis; }
.flames b:hover { outline: 1px solid var(--ink); }
.own { background: #f6dcb8; } .mpi { background: #bfd5e6; } .aside { background: #dde1e5; }
.flames b.hot { background: #b8481a; color: #fff; }
)css";

}  // namespace carpool::tool
