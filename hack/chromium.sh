#!/usr/bin/env bash
# Makes sure that the tests of the HTML report find a browser, as .tools/bin/chromium.
#
# It uses the one that is installed. Failing that, where apt is present, it
# unpacks the distribution's Chromium into .tools, which needs no root.
set -euo pipefail

dir=${TOOLS_DIR:-$(cd "$(dirname "$0")/.." && pwd)/.tools}
launcher=$dir/bin/chromium
mkdir -p "$dir/bin" "$dir/store"

# launch writes a launcher that runs the given shell line, and keeps it if it works.
launch() {
  printf '#!/usr/bin/env bash\n%s "$@"\n' "$1" >"$launcher.new"
  chmod +x "$launcher.new"
  "$launcher.new" --version >/dev/null && mv "$launcher.new" "$launcher"
}

if [ -x "$launcher" ] && "$launcher" --version >/dev/null 2>&1; then
  exit 0
fi

for name in ${CHROMIUM_NAMES-chromium chromium-browser google-chrome}; do
  if found=$(command -v "$name") && [ "$found" != "$launcher" ] && launch "exec $(printf %q "$found")"; then
    exit 0
  fi
done
mac="/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
if [ -x "$mac" ] && launch "exec $(printf %q "$mac")"; then
  exit 0
fi

missing="chromium.sh: install Chromium or Google Chrome, then run this again"
command -v apt-get >/dev/null || { echo "$missing" >&2; exit 1; }

echo "chromium.sh: unpacking Chromium into $dir" >&2
work=$(mktemp -d "$dir/store/.chromium.XXXXXX")
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/cache/archives/partial" "$work/root"
apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
"${apt[@]}" install --yes --download-only --reinstall --no-install-recommends chromium chromium-common fonts-dejavu-core || { echo "$missing" >&2; exit 1; }
for package in "$work"/cache/archives/*.deb; do
  dpkg-deb --extract "$package" "$work/root"
done

root=$dir/store/chromium
rm -rf "$root"
mv "$work/root" "$root"
cat >"$root/fonts.conf" <<CONF
<fontconfig><dir>$root/usr/share/fonts</dir><dir>/usr/share/fonts</dir><cachedir>$root/font-cache</cachedir></fontconfig>
CONF
libraries=$(find "$root" -name '*.so*' -exec dirname {} \; | sort -u | paste -sd: -)
launch "FONTCONFIG_FILE=$(printf %q "$root/fonts.conf") LD_LIBRARY_PATH=$(printf %q "$libraries") exec $(printf %q "$root/usr/lib/chromium/chromium")"
