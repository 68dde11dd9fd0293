fn main() {
    // `sqlx::migrate!` embeds this folder, and does not notice a new file in it.
    println!("cargo::rerun-if-changed=../../migrations");
}
