//! A source with a few tokens changed is translated or refused, and never makes the translator fail.

use rhi_core::backend::Language;

use crate::CompileDesc;
use crate::entry::Wanted;
use crate::translate::translate;

/// Each token stands between spaces.
const SOURCE: &str = "enable f16 ; enable wgpu_binding_array ;
    struct S { a : array < vec3f , 2 > , @ align ( 16 ) m : mat2x2h , n : u32 }
    struct T { count : atomic < i32 > , rest : array < S > }
    @ group ( 0 ) @ binding ( 0 ) var < uniform > u : S ;
    @ group ( 0 ) @ binding ( 1 ) var < storage , read_write > t : T ;
    @ group ( 1 ) @ binding ( 0 ) var maps : binding_array < texture_2d < f32 > , 2 > ;
    override k = 4u ; const c = array ( vec2 ( 1 , 2 ) , vec2 ( 3.5 ) ) ; const h = frexp ( 1.5 ) ;
    var < workgroup > w : array < u32 , k * 2 > ; var < private > p = c ; var < immediate > i : vec2u ;
    fn f ( q : ptr < function , S > , x : u32 ) -> u32 {
        loop { if x > q . n && w [ x ] == 0 { return x ; } q . n ++ ; if x == 1 { continue ; }
            switch x { case 2 , 3 { break ; } default { q . a [ x ] . zy += p [ x ] ; } }
            continuing { break if ! ( x < k ) ; } }
        return u32 ( h . exp ) << 1 ;
    }
    @ compute @ workgroup_size ( k ) fn main ( @ builtin ( local_invocation_index ) x : u32 ) {
        var s = u ; let v = & w ; v [ x ] = f ( & s , i . y ) / k ;
        for ( var j = 0 ; j < atomicAdd ( & t . count , 1 ) ; j += 1 ) { t . rest [ j ] = s ; }
        t . rest [ arrayLength ( & t . rest ) ] . m *= u . m ; _ = workgroupUniformLoad ( v ) [ 1 ] ;
        t . rest [ 0 ] . a [ 1 ] = select ( textureLoad ( maps [ x ] , i , 0 ) . rgb , vec3 ( - 1 ) , bitcast < f32 > ( x ) > 0 ) ;
    }";

#[test]
fn a_damaged_source_never_makes_the_translator_fail() {
    let (tokens, mut rng) = (Vec::from_iter(SOURCE.split_whitespace()), fastrand::Rng::with_seed(17));
    let compile = |tokens: &[&str]| {
        translate(&CompileDesc::new(&tokens.join(" ")), Wanted::Either, Language::Spirv.into(), None)
    };
    compile(&tokens).unwrap();
    let (rounds, mut accepted) = (4000, 0);
    for _ in 0..rounds {
        let (mut damaged, at) = (tokens.clone(), rng.usize(..tokens.len()));
        // A token of the same kind mostly gets past the parser.
        let is_word = |token: &str| token.starts_with(char::is_alphanumeric);
        let others = std::iter::repeat_with(|| tokens[rng.usize(..tokens.len())]);
        damaged[at] = others.take(3).find(|other| is_word(other) == is_word(tokens[at])).unwrap_or("");
        match compile(&damaged) {
            Ok(_) => accepted += 1,
            Err(error) => {
                assert!(!error.to_string().contains("translator"), "{error}\n{}", damaged.join(" "))
            }
        }
    }
    assert!((rounds / 50..rounds / 2).contains(&accepted), "{accepted}");
}
