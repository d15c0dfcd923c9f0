//! Prints a Markdown table under a heading.

pub fn print(title: &str, headings: &[&str], rows: &[Vec<String>]) {
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count()).fold(headings[column].chars().count(), usize::max)
    };
    let print_row = |cell: &dyn Fn(usize) -> String| {
        let cells = (0..headings.len()).map(|column| format!("{:1$}", cell(column), width(column)));
        println!("| {} |", cells.collect::<Vec<_>>().join(" | "));
    };
    println!("\n### {title}\n");
    print_row(&|column| headings[column].to_owned());
    print_row(&|column| "-".repeat(width(column)));
    for row in rows {
        print_row(&|column| row[column].clone());
    }
}
