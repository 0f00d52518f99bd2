//! How to fix a sandbox that does not start.

pub fn not_installed() -> String {
    "bubblewrap (bwrap) is not on PATH. Install it: `sudo apt-get install bubblewrap`, `sudo dnf install bubblewrap` \
     or `sudo pacman -S bubblewrap`."
        .to_owned()
}

pub fn for_failure(cause: &str) -> String {
    let setting = |name: &str| std::fs::read_to_string(format!("/proc/sys/{name}")).unwrap_or_default();
    let fix = if setting("kernel/apparmor_restrict_unprivileged_userns").trim() == "1" {
        "AppArmor keeps bubblewrap from using a user namespace, as on Ubuntu 24.04. Give it a profile: write \
         `abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }` to /etc/apparmor.d/bwrap and run \
         `sudo apparmor_parser -r /etc/apparmor.d/bwrap`."
    } else if setting("user/max_user_namespaces").trim() == "0" {
        "User namespaces are off. Run `sudo sysctl user.max_user_namespaces=10000`."
    } else if setting("kernel/unprivileged_userns_clone").trim() == "0" {
        "User namespaces are for root only. Run `sudo sysctl kernel.unprivileged_userns_clone=1`."
    } else {
        "The sandbox needs Linux 5.14 or newer with user namespaces. In Docker, run as an ordinary user and add \
         `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`."
    };
    format!("the sandbox did not start ({cause}). {fix}")
}

pub fn no_git() -> String {
    "the sandbox needs git in /usr/bin. Install it with the system's package manager, as in `sudo apt-get install git`."
        .to_owned()
}
