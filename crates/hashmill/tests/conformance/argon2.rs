//! Argon2 against known answers, RFC 9106 and the `argon2` crate.

use std::time::Duration;

use hashmill::argon2::password_hash::{self, PasswordHasher, PasswordVerifier};
use hashmill::argon2::{Argon2, Kind, Params, Phc, Version};
use hashmill::{Algorithm, Engine, Error, Item, ItemError};

use crate::items::{check, is_emulated, modest, on_each, vectors};
use crate::support::{backend_names, device_names, engine_with, json_lines};

#[test]
fn known_answers_in_one_shuffled_batch() {
    let all = vectors(include_str!("../vectors/argon2.jsonl"));
    let stored = json_lines(include_str!("../vectors/argon2-phc.jsonl"));
    let parse = |line: &serde_json::Value| {
        (line["phc"].as_str().unwrap().parse().unwrap(), line["password"].as_str().unwrap().to_owned())
    };
    let stored: Vec<(Phc, String)> = stored.iter().map(parse).collect();
    on_each(backend_names(), |name| {
        let (engine, mut shuffled) = (modest(name, ""), Vec::from_iter(&all));
        fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
        check(name, &engine, &shuffled);
        for (phc, password) in &stored {
            let verdicts = engine.verify(&[phc.claim(password.as_bytes(), None), phc.claim(b"wrong", None)]);
            assert_eq!(verdicts, [Ok(()), Err(Error::Mismatch)], "{name}: {phc}");
        }
    });
}

#[test]
fn a_pepper_is_never_empty_and_is_required_to_verify() {
    use hashmill::argon2::{Pepper, compat};

    assert_eq!(Pepper::new(b"").unwrap_err(), ItemError::EmptyPepper.into());
    let hasher =
        compat::Argon2::new_with_secret(b"", Default::default(), Default::default(), Default::default());
    assert_eq!(hasher.unwrap_err(), compat::Error::SecretTooShort);

    let (engine, pepper) = (Engine::cpu_only(), Some(Pepper::new(b"key").unwrap()));
    let params = Params::new(Kind::Id, 8, 1, 1).unwrap();
    let phc = engine.hash_passwords(params, &["horse"], pepper).remove(0).unwrap();
    let results = engine.verify(&[phc.claim(b"horse", pepper), phc.claim(b"horse", None)]);
    assert_eq!(results, [Ok(()), Err(Error::Mismatch)]);
    assert_eq!(format!("{pepper:?}"), "Some(Pepper { .. })");
}

#[test]
fn only_real_passwords_are_hashed_and_results_keep_their_indices() {
    use hashmill::argon2::credential::CredentialError::{Disabled, Empty, Null, StoredHash};

    let (engine, params) = (Engine::cpu_only(), Params::new(Kind::Id, 8, 1, 1).unwrap());
    let stored = engine.hash_passwords(params, &["horse"], None).remove(0).unwrap().to_string();
    let passwords = ["", "first", "NULL", "!", &stored, "last"];
    let hashes = engine.hash_passwords(params, &passwords, None).into_iter().zip(passwords);
    let results =
        hashes.map(|(phc, password)| engine.verify(&[phc?.claim(password.as_bytes(), None)]).remove(0));
    let causes = [Some(Empty), None, Some(Null), Some(Disabled), Some(StoredHash), None];
    let expected = causes.map(|cause| cause.map_or(Ok(()), |cause| Err(Error::Item(cause.into()))));
    assert_eq!(results.collect::<Vec<_>>(), expected);
}

#[test]
fn the_vectors_of_rfc_9106() {
    let tags = [
        "512b391b6f1162975371d30919734294f868e3be3984f3c1a13a4db9fabe4acb",
        "c814d9d1dc7f37aa13f0d77f2494bda1c8de6b016dd388d29952a4c4672b6ce8",
        "0d640df58d78766c08c037a34a8b53c9d01ef0452d75b65eb52520e96b01e659",
    ];
    let item = |kind| {
        let item = Item::new(Algorithm::Argon2(Params::new(kind, 32, 3, 4).unwrap()), &[1; 32]);
        Item { salt: &[2; 16], secret: &[3; 8], associated_data: &[4; 12], ..item }
    };
    for name in backend_names() {
        assert_eq!(
            modest(&name, "").hash(&Kind::ALL.map(item)),
            tags.map(|tag| Ok(const_hex::decode(tag).unwrap())),
            "{name}"
        );
    }
}

fn peer_hash(params: Params, item: &Item<'_>) -> Vec<u8> {
    let mut builder = ::argon2::ParamsBuilder::new();
    builder.m_cost(params.memory_kib()).t_cost(params.passes()).p_cost(params.lanes());
    builder.output_len(params.tag_len()).data(item.associated_data.try_into().unwrap());
    let (kind, version) =
        (params.kind().name().parse().unwrap(), (params.version() as u32).try_into().unwrap());
    let (peer, mut tag) = (
        ::argon2::Argon2::new_with_secret(item.secret, kind, version, builder.build().unwrap()),
        vec![0; params.tag_len()],
    );
    peer.unwrap().hash_password_into(item.input, item.salt, &mut tag).unwrap();
    tag
}

#[test]
fn random_settings_agree_with_the_argon2_crate() {
    let mut random = fastrand::Rng::with_seed(2);
    let bytes: Vec<u8> = (0..1000).map(|_| random.u8(..)).collect();
    let (mut items, mut expected) = (Vec::new(), Vec::new());
    for round in 0..60 {
        let lanes = if round == 0 { 475 } else { [1, 1, 2, 3, 5, 22][random.usize(..6)] };
        let params =
            Params::new(Kind::ALL[round % 3], 8 * lanes + random.u32(..700), random.u32(1..4), lanes)
                .unwrap();
        let params = params
            .with_version([Version::V16, Version::V19][round / 3 % 2])
            .with_tag_len([4, 32, 65][random.usize(..3)])
            .unwrap();
        for _ in 0..random.usize(1..7) {
            let mut some = |lens| &bytes[random.usize(..500)..][..random.usize(lens)];
            let item = Item {
                salt: some(8..40),
                secret: some(0..20),
                associated_data: some(0..20),
                ..Item::new(Algorithm::Argon2(params), some(0..300))
            };
            expected.push(Ok(peer_hash(params, &item)));
            items.push(item);
        }
    }
    on_each(backend_names(), |name| assert!(modest(name, "").hash(&items) == expected, "{name}"));
    for name in device_names() {
        let on_chip = modest(&name, "on-chip=5");
        // So short that launches end in mid-segment.
        let hurried = engine_with(&name, |options| {
            (options.launch_limit, options.settings) =
                (Some(Duration::from_micros(50)), "on-chip=0".parse().unwrap());
        });
        let some = if is_emulated(&hurried) { 60 } else { items.len() };
        assert!(
            [on_chip, hurried].iter().all(|engine| engine.hash(&items[..some]) == expected[..some]),
            "{name}"
        );
    }
}

#[test]
fn every_tag_length_and_input_length_agrees_with_the_argon2_crate() {
    let (engine, input) = (Engine::on("cpu").unwrap(), [5; 300]);
    for len in 4..300 {
        let params = Params::new(Kind::Id, 8, 1, 1).unwrap().with_tag_len(len).unwrap();
        let item = Item { salt: b"saltsalt", ..Item::new(Algorithm::Argon2(params), &input[..len]) };
        assert_eq!(engine.hash(&[item]), [Ok(peer_hash(params, &item))], "{len}");
    }
}

#[test]
fn what_we_hash_verifies_here_and_in_the_argon2_crate() {
    let engine = Engine::on("cpu").unwrap();
    for (lanes, len) in [(1, 32), (475, 10), (2, 64), (3, 4), (1, 600)] {
        let params = Params::new(Kind::Id, 8 * lanes + 5, 2, lanes).unwrap().with_tag_len(len).unwrap();
        let [text, other] = [0, 1]
            .map(|_| engine.hash_passwords(params, &["pass word"], None).remove(0).unwrap().to_string());
        assert!(
            text != other && text.starts_with(&format!("$argon2id$v=19$m={},t=2,p={lanes}$", 8 * lanes + 5))
        );
        assert_eq!(Argon2::default().verify_password(b"pass word", text.as_str()), Ok(()));
        assert_eq!(
            Argon2::default().verify_password(b"password", text.as_str()),
            Err(password_hash::Error::PasswordInvalid)
        );
        // The crate's own strings hold tags of 10 to 64 bytes.
        if let Ok(hash) = ::argon2::PasswordHash::new(&text) {
            assert_eq!(::argon2::Argon2::default().verify_password(b"pass word", &hash), Ok(()));
        }
        assert_eq!(text.parse::<Phc>().unwrap().needs_rehash(&params), len < 16);
    }
}

#[test]
fn a_rehash_is_advised_only_if_nothing_is_lost() {
    let setting = |mib: u32, passes, lanes| Params::new(Kind::Id, mib << 10, passes, lanes).unwrap();
    let advice = |stored: Params, salt: &[u8], wanted| {
        Phc::new(stored, salt, &vec![0; stored.tag_len()]).unwrap().needs_rehash(&wanted)
    };
    let (wanted, tag) = (setting(19, 2, 1), |params: Params, len| params.with_tag_len(len).unwrap());
    let weaker = [
        setting(18, 2, 1),
        setting(19, 1, 1),
        setting(7, 5, 1),
        wanted.with_kind(Kind::I),
        wanted.with_version(Version::V16),
        tag(wanted, 16),
        tag(setting(4, 1, 1), 64),
        tag(setting(256, 3, 1), 15),
    ];
    for stored in weaker {
        assert!(advice(stored, &[0; 16], wanted), "{stored:?}");
    }
    let not_weaker = [
        wanted,
        setting(19, 2, 4),
        setting(256, 1, 1),
        setting(19, 3, 1),
        setting(8, 10, 1),
        setting(256, 3, 1).with_kind(Kind::I).with_version(Version::V16),
        tag(wanted, 64),
    ];
    for stored in not_weaker {
        assert!(!advice(stored, &[0; 16], wanted), "{stored:?}");
    }
    assert!(advice(wanted, &[0; 8], wanted) && !advice(setting(256, 3, 1), &[0; 8], wanted));
    for lesser in [wanted.with_kind(Kind::D), wanted.with_version(Version::V16), tag(wanted, 4)] {
        assert!(!advice(setting(18, 2, 1), &[0; 16], lesser), "{lesser:?}");
    }
}

/// One program, to be compiled against either import. It gives all that it saw.
macro_rules! application {
    ($($import:tt)+) => {{
        use $($import)+::{
            Algorithm, Argon2, AssociatedData, CustomizedPasswordHasher, KeyId, Params, ParamsBuilder,
            PasswordHash, PasswordHasher, PasswordVerifier, Result, Version,
        };
        const SMALL: Result<Params> = Params::new(70, 2, 2, None);
        let mut builder = ParamsBuilder::new();
        builder.m_cost(32).keyid(KeyId::new(b"k1").unwrap()).data(AssociatedData::new(b"ad").unwrap());
        let hashers: [Argon2<'static>; 6] = [
            Argon2::default(),
            Argon2::new(Algorithm::Argon2i, Version::V0x10, SMALL.unwrap()),
            Argon2::new_with_secret(b"pepper", "argon2d".parse().unwrap(), Version::V0x13, SMALL.unwrap())
                .unwrap(),
            Argon2::from(Params::new(8, 1, 1, Some(20)).unwrap()),
            Argon2::from(&builder.output_len(65).build().unwrap()),
            Argon2::from(builder.output_len(64).build().unwrap()),
        ];
        let (mut seen, salt) = (Vec::new(), b"0123456789abcdef");
        for hasher in &hashers {
            let params = hasher.params();
            seen.push(format!("{params} {} {:?}", params.block_count(), params.output_len()));
            for (salt, len) in [(&salt[..], 20), (salt, 3), (salt, 100), (b"short", 20)] {
                let mut key = vec![0; len];
                seen.push(format!("{:?} {key:?}", hasher.hash_password_into(b"pw", salt, &mut key)));
            }
            let custom = hasher.hash_password_with_params(b"pw", salt, SMALL.unwrap());
            for hash in [hasher.hash_password_with_salt(b"pw", salt), custom] {
                let text = hash.map(|hash| hash.to_string());
                seen.push(format!("{text:?}"));
                let Ok(text) = text else { continue };
                let hash = PasswordHash::new(&text).unwrap();
                let verdicts = [
                    hasher.verify_password(b"pw", &hash),
                    hasher.verify_password(b"other", &hash),
                    hashers[3].verify_password(b"pw", text.as_str()),
                ];
                seen.push(format!("{verdicts:?} {}", Params::try_from(&hash).unwrap() == *params));
            }
        }
        let bad = [(7, 1, 0, 4), (8, 0, 1, 4), (8, 1, 0, 4), (8, 1, 1 << 24, 4), (15, 1, 2, 4), (8, 1, 1, 3)];
        for (m, t, p, len) in bad {
            seen.push(format!("{:?}", Params::new(m, t, p, Some(len)).unwrap_err()));
        }
        for start in ["", "$scrypt$ln=1", "$argon2i$v=19$m=8,keyid=A"] {
            let bad = format!("{start}$c2FsdHNhbHQ$dGFnIXRhZyF0YWch");
            seen.push(format!("{:?}", hashers[3].verify_password(b"pw", bad.as_str())));
        }
        seen
    }};
}

#[test]
fn a_program_for_the_argon2_crate_sees_the_same_after_changing_its_import() {
    let (ours, theirs) = (application!(hashmill::argon2::compat), application!(::argon2));
    assert_eq!(ours.len(), theirs.len());
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
}

#[test]
fn the_hasher_reads_a_missing_version_as_16_and_writes_19() {
    use hashmill::argon2::{CustomizedPasswordHasher, PasswordHash};
    let stored = json_lines(include_str!("../vectors/argon2-phc.jsonl"));
    let old = stored.iter().find(|line| !line["phc"].as_str().unwrap().contains("v=")).unwrap();
    let (text, password) = (old["phc"].as_str().unwrap(), old["password"].as_str().unwrap().as_bytes());
    let (hasher, hash) = (Argon2::default(), PasswordHash::new(text).unwrap());
    assert_eq!(
        [hasher.verify_password(password, text), hasher.verify_password(password, &hash)],
        [Ok(()); 2]
    );
    let renewed = hasher.hash_password_with_params(password, b"saltsalt", (&hash).try_into().unwrap());
    assert_eq!(renewed.unwrap().version, Some(19));
    let own = Argon2::from(text.parse::<Phc>().unwrap().params());
    assert_eq!(own.hash_password_with_salt(password, &hash.salt.unwrap()).unwrap().hash, hash.hash);
}

#[test]
fn phc_strings_are_read_strictly_and_written_in_order() {
    let read = |middle: &str| {
        format!("$argon2i${middle}$c2FsdHNhbHQ$dGFnIQ").parse::<Phc>().map(|phc| phc.to_string())
    };
    assert_eq!(read("p=2,t=3,m=64").unwrap(), "$argon2i$v=16$m=64,t=3,p=2$c2FsdHNhbHQ$dGFnIQ");
    assert_eq!(
        read("v=19$data=YWQ,m=8,keyid=AA,t=1,p=1").unwrap(),
        "$argon2i$v=19$m=8,t=1,p=1,data=YWQ$c2FsdHNhbHQ$dGFnIQ"
    );
    let refused = [
        ("m=8,t=1,p=1,m=8", "m is repeated"),
        ("m=8,t=1", "no p"),
        ("m=08,t=1,p=1", "its m"),
        ("m=8,t=1,p=2", "8 x p"),
        ("m=8,t=1,p=1,x=1", "not one of"),
        ("m=8,t=1,p=1,keyid=!", "its keyid is not Base64"),
        ("m=8,t=1,p=1,keyid=AAAAAAAAAAAA", "more than 8 bytes"),
        ("v=18$m=8,t=1,p=1", "16 or 19"),
        ("v=19", "it is not"),
    ];
    for (middle, cause) in refused {
        assert!(read(middle).unwrap_err().to_string().contains(cause), "{middle}");
    }
}

#[test]
fn an_item_over_a_limit_is_refused_and_its_neighbours_complete() {
    let item = |m, t| Item {
        salt: b"saltsalt",
        ..Item::new(Algorithm::Argon2(Params::new(Kind::Id, m, t, 1).unwrap()), b"")
    };
    let items =
        [item(8, 1), item(64 << 20, 1), item(8, u32::MAX), Item { salt: b"short", ..item(8, 1) }, item(8, 1)];
    for name in backend_names() {
        let results = modest(&name, "").hash(&items);
        assert!(matches!(
            results[1..4],
            [
                Err(Error::Limit { what: "memory", .. }),
                Err(Error::Limit { what: "work", .. }),
                Err(Error::Item(_))
            ]
        ));
        assert!(results[0].is_ok() && results[0] == results[4], "{name}");
    }
}
