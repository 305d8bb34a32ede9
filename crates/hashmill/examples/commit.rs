//! Commits to a matrix, opens a row and verifies it; and divides a polynomial. Then does the same
//! work on a GPU's own buffers, if there is a GPU.
#![allow(clippy::print_stdout, reason = "an example shows its results")]

use hashmill::poly::Element;
use hashmill::poseidon2::Instance;
use hashmill::{Engine, Layout, Matrix};

fn main() -> hashmill::Result<()> {
    let (instance, rows, columns) = (Instance::Risc0, 1024, 40);
    let cells: Vec<u32> = (0..).take(rows * columns).collect();
    let matrix = Matrix::new(&cells, rows, columns, Layout::ColumnMajor)?;

    let engine = Engine::auto()?;
    let tree = engine.commit(instance, &matrix)?;
    println!("root: {:?}", tree.root().to_canonical(instance.field()));
    tree.open(17)?.verify(instance, tree.root(), rows, matrix.columns(), &matrix.row(17)?)?;
    println!("row 17 is in the tree");

    let element = |value| Element::from_canonical([value, 1, 2, 3], instance.extension());
    let (polynomial, z): (Vec<Element>, _) = ((0..5000).map(element).collect(), element(7));
    let remainder = engine.divide(instance.extension(), &mut polynomial.clone(), z)?;
    println!("remainder: {:?}", remainder.to_canonical(instance.extension()));

    for device in engine.devices() {
        let (hasher, stream) = (engine.poseidon2_on(&device, instance)?, device.stream()?);
        let (trace, nodes) = (stream.to_device(&cells)?, device.allocate(2 * rows)?);
        // This only queues work; reading the root is what waits.
        hasher.commit(&stream, &Matrix::new(&trace, rows, columns, Layout::ColumnMajor)?, &nodes)?;
        assert_eq!(stream.to_host(&nodes.view(1..2)?)?, [tree.root()]);

        let (coefficients, rest) = (stream.to_device(&polynomial)?, device.allocate(1)?);
        engine.poly_on(&device, instance.extension())?.divide(&stream, &coefficients, z, &rest)?;
        assert_eq!(stream.to_host(&rest)?, [remainder]);
        println!("{} agrees", device.properties().name);
    }
    Ok(())
}
